package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/sinter/sinter/internal/sqltext"
)

// migrateToVersion4 does the part of that migration which cannot be written in SQL for both databases.
func (db *DB) migrateToVersion4(ctx context.Context, tx *sql.Tx) error {
	// Earlier formats had the tables of River, a job queue. In PostgreSQL they stay,
	// because another program may use River in the same schema.
	if !db.postgres {
		for _, table := range []string{"job", "leader", "migration", "notification", "queue"} {
			if _, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS river_`+table); err != nil {
				return err
			}
		}
	}

	type job struct {
		id      int64
		request string
	}
	fields := func(j *job) []any { return []any{&j.id, &j.request} }
	jobs, err := Select(ctx, tx, fields, `SELECT id, request FROM sinter_jobs WHERE request <> ''`)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		request, err := compactionAsCall(j.request)
		if err != nil {
			return fmt.Errorf("the request of job %d: %w", j.id, err)
		}
		_, err = tx.ExecContext(ctx, `UPDATE sinter_jobs SET request = $1 WHERE id = $2`, request, j.id)
		if err != nil {
			return err
		}
	}
	return nil
}

// compactionAsCall rewrites the request of a COMPACT, which had fields of its own, as
// a procedure's name and arguments. It returns any other request as it is.
func compactionAsCall(request string) (string, error) {
	var old struct {
		TableUUID string       `json:"table_uuid"`
		Database  string       `json:"database"`
		Now       string       `json:"now"`
		Zone      string       `json:"zone"`
		Procedure string       `json:"procedure"`
		Table     [2]string    `json:"table"`
		Tier      string       `json:"tier"`
		Partition [][2]*string `json:"partition"`
		Where     string       `json:"where"`
	}
	if err := json.Unmarshal([]byte(request), &old); err != nil {
		return "", err
	}
	if old.Procedure != "" {
		return request, nil
	}

	args := map[string]any{"table": sqltext.Table(old.Table[0], old.Table[1])}
	if old.Tier != "" {
		args["tier"] = old.Tier
	}
	if old.Where != "" {
		args["where"] = old.Where
	}
	var partition []map[string]*string
	for _, field := range old.Partition {
		partition = append(partition, map[string]*string{"name": field[0], "value": field[1]})
	}
	if len(partition) > 0 {
		args["partition"] = partition
	}
	text, err := json.Marshal(map[string]any{
		"table_uuid": old.TableUUID,
		"database":   old.Database,
		"now":        old.Now,
		"zone":       old.Zone,
		"procedure":  "compact",
		"args":       args,
	})
	return string(text), err
}
