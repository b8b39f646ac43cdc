"""What every other part agrees on: settings, the data folder's layout, times, the marker and the rows."""

VERSION = "0.1.5"
