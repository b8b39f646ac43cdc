-- A session's sweeps vouch for one run: its own, or else the last of its label that could have been alive. A label
-- stands in only where one side has no run id.
WITH sweeping AS MATERIALIZED (
    SELECT cohort, session, label, run_id, min(first_ts) AS first_ts
    FROM tallies SEMI JOIN callers USING (label) WHERE standing = 'producer' GROUP BY ALL
),
pairs AS MATERIALIZED (
    SELECT t.cohort, t.session, t.first_ts, r.*, t.session IN (r.run, hash(label, started_at)) AS is_own
    FROM starts r JOIN sweeping t USING (label)
    WHERE is_own OR (r.run_id IS NULL OR t.run_id IS NULL)
                    AND seconds_from(started_at, first_ts) BETWEEN -skew_seconds() AND max_session_seconds()
),
ended AS (
    SELECT session, run FROM stored_ledger e JOIN pairs p USING (label)
    WHERE event = 'session:end' AND NOT is_own AND coalesce(e.run_id = p.run_id, true)
      AND e.ts >= started_at AND seconds_from(e.ts, first_ts) > skew_seconds()
),
vouched AS (
    SELECT cohort, arg_max(run, (is_own, started_at, coalesce(producer, 'unmarked') = cohort, run)) AS run
    FROM pairs ANTI JOIN ended USING (session, run)
    GROUP BY cohort, session
)
UPDATE callers SET has_called = true WHERE (cohort, run) IN (SELECT (v.cohort, v.run) FROM vouched v);
