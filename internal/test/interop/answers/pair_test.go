//go:build interop

package answers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	_ "github.com/go-sql-driver/mysql"
)

// A pair is a session on each server.
type pair struct{ sinter, mysql *sql.DB }

func connect(ctx context.Context) (pair, error) {
	sinter, sinterErr := sql.Open("mysql", sinterDSN)
	mysql, mysqlErr := sql.Open("mysql", mysqlDSN)
	if err := errors.Join(sinterErr, mysqlErr); err != nil {
		return pair{}, err
	}
	sinter.SetMaxOpenConns(1)
	mysql.SetMaxOpenConns(1)
	p := pair{sinter, mysql}
	return p, p.exec(ctx, "SET time_zone = '+00:00'")
}

func (p pair) close() {
	p.sinter.Close()
	p.mysql.Close()
}

func (p pair) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		_, sinterErr := p.sinter.ExecContext(ctx, statement)
		_, mysqlErr := p.mysql.ExecContext(ctx, statement)
		if err := errors.Join(sinterErr, mysqlErr); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}

// A column is a part of an answer, as text.
type column struct {
	name, typ string
	values    []string
}

func ask(ctx context.Context, db *sql.DB, query string) ([]column, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}

	columns := make([]column, len(types))
	cells := make([]any, len(types))
	for i, t := range types {
		columns[i] = column{name: t.Name(), typ: family(t)}
		cells[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			text := "NULL"
			if cell := cell.(*sql.NullString); cell.Valid {
				text = cell.String
			}
			columns[i].values = append(columns[i].values, text)
		}
	}
	return columns, rows.Err()
}

// family names a type without its width, which the servers are free to choose.
func family(t *sql.ColumnType) string {
	name := t.DatabaseTypeName()
	switch {
	case strings.HasSuffix(name, "INT"), name == "YEAR":
		return "integer"
	case strings.HasSuffix(name, "CHAR"), strings.HasSuffix(name, "TEXT"):
		return "text"
	case name == "TIMESTAMP":
		return "DATETIME"
	default:
		return name
	}
}
