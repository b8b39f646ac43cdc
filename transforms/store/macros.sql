-- Interval arithmetic on TIMESTAMPTZ goes through a calendar, and is many times slower than this.
CREATE MACRO seconds_from(earlier, later) AS (epoch_us(later) - epoch_us(earlier)) / 1e6;
CREATE MACRO plus_seconds(moment, seconds) AS make_timestamptz(epoch_us(moment) + (seconds * 1e6)::BIGINT);

CREATE MACRO is_uuid(text) AS strlen(text) = 36 AND try_cast(text AS UUID) IS NOT NULL;
CREATE MACRO as_id(stem) AS if(strlen(stem) = 36, lower(stem), stem);  -- UUIDs are stored in lower case

CREATE MACRO tidied(path) AS
    CASE WHEN contains(path, '/./') OR contains(path, '//') OR ends_with(path, '/')
         THEN rtrim(regexp_replace(path, '/(\.?/)+', '/', 'g'), '/') ELSE path END;

-- Where a path that the evidence names lies on this host.
CREATE MACRO located(path) AS
    tidied(CASE WHEN starts_with(remapped(path), '/') THEN remapped(path)
                WHEN starts_with(path, '~/') THEN home() || path[2:]
                ELSE base_dir() || '/' || path END);

-- Behind a symlink `..` may lead elsewhere, so no file is opened by this name.
CREATE MACRO undotted(path) AS CASE WHEN contains(path, '/../') THEN list_reduce(string_split(path, '/'),
    lambda above, name: if(name = '..', regexp_replace(above, '/[^/]*$', ''), above || '/' || name)) ELSE path END;

CREATE MACRO written_file(path) AS tidied(remapped(if(starts_with(remapped(path), '~/'), home() || path[2:], path)));

-- The name of a run that has no sentinel. Compressing its file does not change it.
CREATE MACRO file_run(folder, stem) AS 'file:' || folder || '/' || stem;
-- Tells transcripts apart by a digest of their opening or content. Stubs are all alike, so there the name counts.
CREATE MACRO likeness(digest, has_conversation, stem) AS hash(digest, CASE WHEN NOT has_conversation THEN stem END);

-- Orders the rows of one file, those glued on one line included.
CREATE MACRO place(line, piece) AS line * pieces_in_a_line() + piece;

-- How far two hosts' clocks may disagree.
CREATE MACRO skew_seconds() AS 300;
-- How long before or after its session's span a transcript may begin.
CREATE MACRO slack_seconds() AS 900;
-- How far a write call may lie from the mtime that it explains.
CREATE MACRO write_seconds() AS 120;

CREATE MACRO would_refuse(entry, session_start) AS NOT entry.is_adopted
    AND coalesce(entry.mtime <= session_start, true);
CREATE MACRO swept_file(repo, path)
    AS tidied(remapped(CASE WHEN starts_with(path, '/') THEN path ELSE repo || '/' || path END));

CREATE MACRO stem_of(path) AS parse_filename(regexp_replace(path, stem_ending(), ''), false, 'forward_slash');

-- The keys by which identity finds the evidence that a change bears on. A null has one too, which links nothing.
CREATE MACRO key_of(name) AS hash(lower(name));
CREATE MACRO path_key(path) AS hash(path);
CREATE MACRO is_a_link(key) AS key <> hash(NULL::TEXT);
CREATE MACRO is_about_a_source(kind) AS list_contains(source_kinds(), kind);

-- A fork replays its parent's calls, under new times. An id with a space is a line number, which any file may have.
CREATE VIEW own_writes WITH (defer_binding) AS
WITH children AS MATERIALIZED (
    SELECT file_id, lower(parent_id) AS parent FROM stored_transcripts WHERE parent <> lower(native_id) AND has_writes
),
parents AS MATERIALIZED (
    SELECT children.file_id AS child_id, t.file_id FROM stored_transcripts t JOIN children ON lower(native_id) = parent
)
FROM stored_writes ANTI JOIN (
    SELECT child_id AS file_id, call_id, path FROM stored_writes JOIN parents USING (file_id)
    WHERE NOT contains(call_id, ' ')
) inherited USING (file_id, call_id, path);
