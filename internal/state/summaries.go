package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// summaryLimit is how many bytes the summaries of all tables may take together.
	summaryLimit = 256 << 20
	// rowOverhead is what each summary counts besides its value. It is more than a row and its
	// index entries take, so that it also bounds the number of rows that an eviction goes through.
	rowOverhead = 1 << 10
	// useResolution is how old the record of a summary's last use must be for a read to renew it.
	useResolution = time.Hour

	// These bound one statement, during which the process's other users of SQLite wait.
	statementRows  = 100
	statementBytes = 4 << 20
)

// Summaries is the state's cache of what is in manifests. It implements storage.Summaries.
// Any number of processes may share it. Beyond its limit, the least recently used entries go.
type Summaries struct {
	db    *DB
	limit int64
	now   func() time.Time
	// allowance is how many more bytes this process may save before it looks at the total again.
	allowance atomic.Int64
}

// NewSummaries returns the summaries in a database.
func NewSummaries(db *DB) *Summaries {
	return &Summaries{db: db, limit: summaryLimit, now: time.Now}
}

// keysByID maps the ids of rows to the keys that they are for. An id is a hash,
// because PostgreSQL can index neither long text nor every sequence of bytes.
func keysByID(table string, keys []string) map[string]string {
	byID := make(map[string]string, len(keys))
	for _, key := range keys {
		sum := sha256.Sum256([]byte(table + "\x00" + key))
		byID[hex.EncodeToString(sum[:16])] = key
	}
	return byID
}

// Load returns the values of those keys of a table that have one.
func (s *Summaries) Load(ctx context.Context, table string, keys []string) (map[string][]byte, error) {
	type row struct {
		id     string
		usedAt int64
		value  []byte
	}
	fields := func(r *row) []any { return []any{&r.id, &r.usedAt, &r.value} }

	byID := keysByID(table, keys)
	values := map[string][]byte{}
	var unrecorded []string
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(byID)), statementRows) {
		var args arguments
		query := `SELECT id, used_at, value FROM sinter_summaries WHERE id IN ` + args.addIDs(ids)
		rows, err := Select(ctx, s.db, fields, query, args...)
		if err != nil {
			return nil, fmt.Errorf("read the summaries of manifests: %w", err)
		}
		for _, r := range rows {
			values[byID[r.id]] = r.value
			if s.now().Sub(time.UnixMilli(r.usedAt)) >= useResolution {
				unrecorded = append(unrecorded, r.id)
			}
		}
	}
	s.recordUse(ctx, unrecorded)
	return values, nil
}

// recordUse marks rows as used now. If that fails, they are only evicted sooner.
func (s *Summaries) recordUse(ctx context.Context, ids []string) {
	for some := range slices.Chunk(ids, statementRows) {
		args := arguments{s.now().UnixMilli()}
		query := `UPDATE sinter_summaries SET used_at = $1 WHERE id IN ` + args.addIDs(some)
		if _, err := s.db.Change(ctx, query, args...); err != nil {
			return
		}
	}
}

// Save stores values of a table by key.
func (s *Summaries) Save(ctx context.Context, table string, values map[string][]byte) error {
	byID := keysByID(table, slices.Collect(maps.Keys(values)))
	// Two processes that write rows in the same order cannot deadlock.
	ids := slices.Sorted(maps.Keys(byID))
	for len(ids) > 0 {
		var (
			args  arguments
			rows  []string
			bytes int64
		)
		for len(ids) > 0 && len(rows) < statementRows && bytes < statementBytes {
			value := values[byID[ids[0]]]
			size := int64(len(value)) + rowOverhead
			rows = append(rows, args.add(ids[0], s.now().UnixMilli(), size, value))
			bytes += size
			ids = ids[1:]
		}

		_, err := s.db.Change(ctx, `
			INSERT INTO sinter_summaries (id, used_at, size, value) VALUES `+strings.Join(rows, ", ")+`
			ON CONFLICT (id) DO UPDATE SET used_at = excluded.used_at, size = excluded.size, value = excluded.value`,
			args...)
		if err != nil {
			return fmt.Errorf("save the summaries of manifests: %w", err)
		}
		if err := s.keepToLimit(ctx, bytes); err != nil {
			return fmt.Errorf("evict old summaries of manifests: %w", err)
		}
	}
	return nil
}

// keepToLimit notes that some bytes were saved, and evicts if it is time to. The total takes a pass over
// all rows, so a process works it out only at its first save, and then after each sixteenth of the limit.
// It leaves room for that sixteenth.
func (s *Summaries) keepToLimit(ctx context.Context, saved int64) error {
	if s.allowance.Add(-saved) >= 0 {
		return nil
	}
	room := s.limit / 16
	keep := s.limit - room

	var total int64
	err := s.db.QueryRowContext(ctx, `SELECT COALESCE(SUM(size), 0) FROM sinter_summaries`).Scan(&total)
	if err != nil {
		return err
	}
	if total > keep {
		_, err := s.db.Change(ctx, `
			DELETE FROM sinter_summaries WHERE id IN (
				SELECT id FROM (
					SELECT id, SUM(size) OVER (ORDER BY used_at DESC, id DESC) AS with_newer FROM sinter_summaries
				) ranked WHERE with_newer > $1)`, keep)
		if err != nil {
			return err
		}
	}
	s.allowance.Store(room)
	return nil
}

// arguments are those of a statement that is being built.
type arguments []any

// add appends values, and returns their parameters as a list in parentheses.
func (a *arguments) add(values ...any) string {
	parameters := make([]string, len(values))
	for i, v := range values {
		*a = append(*a, v)
		parameters[i] = "$" + strconv.Itoa(len(*a))
	}
	return "(" + strings.Join(parameters, ", ") + ")"
}

func (a *arguments) addIDs(ids []string) string {
	values := make([]any, len(ids))
	for i, id := range ids {
		values[i] = id
	}
	return a.add(values...)
}
