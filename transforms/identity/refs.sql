-- A ref joins the record with its UUID. A short id recurs, so there the times must agree as well.
CREATE OR REPLACE TABLE refs AS
WITH refs AS MATERIALIZED (FROM versions WHERE is_ref),
records AS NOT MATERIALIZED (FROM versions WHERE NOT is_ref),
pairs AS (
    SELECT ref.session AS ref_session, r.session, 0 AS distance FROM records r JOIN refs ref USING (session)
    UNION ALL
    SELECT ref.session, r.session, 1 FROM records r JOIN refs ref ON r.cc_uuid = ref.session
    UNION ALL
    SELECT ref.session, r.session,
           2 + abs(seconds_from(ref.recorded_at, coalesce(r.ended_at, r.recorded_at, r.started_at)))
    FROM (SELECT *, unnest([session_id, label]) AS name FROM records) r
    JOIN (SELECT *, unnest([session_id, label]) AS name FROM refs) ref USING (name)
    WHERE NOT (is_uuid(ref.session_id) AND is_uuid(r.session_id))
      AND coalesce(ref.sentinel = r.sentinel, true) AND coalesce(ref.label = r.label, true)
      AND (ref.sentinel = r.sentinel OR ref.recorded_at IS NULL AND ref.session_id = r.session_id
           OR strlen(name) > 4 AND ref.trajectory_path = r.trajectory_path
           OR seconds_from(ref.recorded_at, coalesce(r.started_at, r.recorded_at, r.ended_at))
                  <= CASE WHEN r.started_at IS NULL THEN max_session_seconds() ELSE slack_seconds() END
              AND seconds_from(coalesce(r.ended_at, r.recorded_at, r.started_at), ref.recorded_at) <= grace_seconds()
              AND (r.started_at IS NOT NULL OR coalesce(ref.trajectory_path = r.trajectory_path, true)))
),
nearest AS (
    FROM (FROM pairs QUALIFY row_number() OVER (PARTITION BY ref_session ORDER BY distance NULLS LAST, session) = 1)
    QUALIFY row_number() OVER (PARTITION BY session ORDER BY distance NULLS LAST, ref_session) = 1
)
SELECT refs.*, coalesce(nearest.session, refs.session) AS merged_session
FROM refs LEFT JOIN nearest ON nearest.ref_session = refs.session;
