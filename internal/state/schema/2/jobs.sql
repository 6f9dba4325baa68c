-- A job belongs to an account and not to a name, which another account can take
-- later. The id 0 is root's, who also has the automatic jobs.
ALTER TABLE sinter_jobs ADD COLUMN account BIGINT NOT NULL DEFAULT 0;

-- An existing job goes to the account of its user name only if that must be its
-- author: no other account has the name, and no older account was ever dropped.
-- Ids count up from 1, so a dropped account leaves a gap. The rest stay with root.
UPDATE sinter_jobs SET account = owners.id
FROM (
    SELECT id, user_name,
        ROW_NUMBER() OVER (ORDER BY id) AS place,
        COUNT(*) OVER (PARTITION BY user_name) AS namesakes
    FROM sinter_accounts
) AS owners
WHERE owners.user_name = sinter_jobs.user_name AND owners.namesakes = 1 AND owners.place = owners.id;
