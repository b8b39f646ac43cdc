-- The write calls that did not fail, once for each span of time in which they could explain an mtime.
-- Joining on the span as well as the path keeps a much-edited file from pairing every write with every sweep.
CREATE OR REPLACE MACRO span_of(moment, shift) AS (epoch_us(moment) // 1000000 + shift) // (2 * write_seconds());
CREATE OR REPLACE MACRO spans_near(moment) AS [span_of(moment, -write_seconds()), span_of(moment, write_seconds())];

-- Word of a failure may come only after the transcript was moved, so a call is known by its transcript's opening.
CREATE OR REPLACE VIEW failed_calls WITH (defer_binding) AS
SELECT opening, call_id FROM stored_transcripts JOIN (FROM stored_writes WHERE has_failed) USING (file_id);

CREATE OR REPLACE VIEW dated_writes WITH (defer_binding) AS
SELECT file_id, line, written_file(path) AS file, ts AS written_at, unnest(spans_near(ts)) AS span
FROM own_writes JOIN (SELECT file_id, opening FROM stored_transcripts WHERE has_writes) USING (file_id)
ANTI JOIN failed_calls USING (opening, call_id)
WHERE path IS NOT NULL AND ts IS NOT NULL;
