// Package demo writes sample tables, and then a trickle of small commits to them,
// so that a newcomer can watch the service at work.
package demo

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
)

// tables creates the sample tables. The service looks after the database shop, and leaves web for
// the newcomer to compact. Each metadata file lists all snapshots, so the two tables that keep
// being written would fill gigabytes if all snapshots and metadata files stayed.
const tables = `
CREATE DATABASE shop;
CREATE DATABASE web;
CREATE TABLE shop.orders (id bigint, region text, customer int, amount decimal(9, 2)) PARTITIONED BY (region);
CREATE TABLE shop.products (id bigint, name text);
CREATE TABLE web.clicks (id bigint, site text, page text, visitor text) PARTITIONED BY (site)
	TBLPROPERTIES ('write.target-file-size-bytes' = '4194304');
CREATE TABLE web.visitors (id bigint, visitor text) TBLPROPERTIES ('format-version' = '3');
CREATE TABLE web.searches (id bigint, words text)
	TBLPROPERTIES ('write.metadata.delete-after-commit.enabled' = 'true',
		'write.metadata.previous-versions-max' = '20');
CALL enable_compaction('shop');
CALL enable_snapshot_expiration('shop', older_than_days => 0, retain_last => 100, keep_metadata_files => 50)`

// columns has the SQL for each table's row number n.
var columns = map[string]string{
	"shop.orders":   "n, ELT(1 + n % 3, 'north', 'east', 'south'), CRC32(n) % 5000, CRC32(n) % 20000 / 100",
	"shop.products": "n, CONCAT('Product ', n)",
	"web.clicks": "n, ELT(1 + GREATEST(n % 8 - 4, 0), 'store', 'blog', 'docs', 'status'), " +
		"CONCAT('/page/', CRC32(n) % 300), MD5(n)",
	"web.visitors": "n, MD5(n)",
	"web.searches": "n, CONCAT('product ', CRC32(n) % 900)",
}

// A Writer is the demo's one client.
type Writer struct {
	session *sqlengine.Session
	next    int // the id of the next row
}

// Start creates the sample tables. Run must follow.
func Start(ctx context.Context, engine *sqlengine.Engine) (*Writer, error) {
	session, err := engine.Connect(procedures.AsRoot(ctx), "localhost")
	if err != nil {
		return nil, err
	}
	w := &Writer{session: session}
	script := []string{
		tables,
		w.insert("shop.products", 900),
		w.insert("web.visitors", 5000),
		"DELETE FROM web.visitors WHERE id % 3 = 0",
	}
	// Commits of different sizes give the console's histogram several bars.
	clicks := []int{80, 400, 40, 1500, 200, 60, 5000}
	for i := range 30 {
		script = append(script, w.insert("web.clicks", clicks[i%len(clicks)]))
		if i%3 == 0 {
			script = append(script, w.insert("shop.orders", 300), w.insert("web.searches", 100))
		}
	}

	for _, sql := range script {
		if err := w.session.Run(ctx, sql, discard{}); err != nil {
			w.session.Close()
			return nil, fmt.Errorf("write the sample tables: %w", err)
		}
	}
	return w, nil
}

// insert returns a statement that adds up to 5,000 rows.
func (w *Writer) insert(table string, rows int) string {
	first := w.next
	w.next += rows
	return fmt.Sprintf(`INSERT INTO %s
		WITH RECURSIVE numbers (n) AS (SELECT CAST(%d AS signed) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < %d)
		SELECT %s FROM numbers`, table, first, w.next, columns[table])
}

// Run writes for an hour, so that a forgotten demo fills no disk. It goes on after
// a failure, since the user may have dropped a table.
func (w *Writer) Run(ctx context.Context, log *slog.Logger) {
	defer w.session.Close()
	const pause = 2 * time.Second
	ticker := time.NewTicker(pause)
	defer ticker.Stop()
	for turn := range int(time.Hour / pause) {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		sql := w.insert("shop.orders", 60)
		if turn%4 == 0 {
			sql += fmt.Sprintf("; DELETE FROM shop.orders WHERE id = %d; ", w.next-1)
			sql += w.insert("web.searches", 20)
		}
		if err := w.session.Run(ctx, sql, discard{}); err != nil && ctx.Err() == nil {
			log.Warn("a write of the demo failed", "error", err)
		}
	}
	log.Info("the demo has stopped writing")
}

// discard is a sqlengine.Output that drops all results.
type discard struct{}

func (discard) Columns([]sqlengine.Column) error { return nil }
func (discard) Row([][]byte) error               { return nil }
func (discard) Done(sqlengine.Summary) error     { return nil }
