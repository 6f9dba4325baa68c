package console

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
)

// shownRows is how many rows of a result a page has.
const shownRows = 200

// A result is what a statement answered.
type result struct {
	Columns []sqlengine.Column
	Rows    [][]string
	Total   int // how many rows there were, shown or not
	sqlengine.Summary
	Problem string // the statement's error

	// These sum up all rows of a plan, which is the result of an EXPLAIN.
	Tallies []tally // of a cleanup
	Rewrite rewrite // of a compaction
	Idle    bool    // every row skips something, so the statement would change nothing

	listed *procedures.Preview // all that the plan of a cleanup takes; nil for any other result
}

// query runs a statement as the user of a request, which may have ended. progress may be nil.
func (c *Console) query(ctx context.Context, r *request, sql string, progress func(procedures.Event)) *result {
	session, err := c.cfg.Engine.Connect(accounts.NewContext(ctx, r.account), r.RemoteAddr)
	if err != nil {
		return &result{Problem: err.Error()}
	}
	defer session.Close()
	session.Progress = progress

	var out collector
	err = session.Run(ctx, sql, &out)
	var failed *sqlengine.Error
	if errors.As(err, &failed) {
		out.Problem = failed.Message
	} else if err != nil {
		out.Problem = err.Error()
	}
	return &out.result
}

// A collector is the sqlengine.Output that fills a result.
// It shows the rows of a plan that skip something last, so that they hide no other.
type collector struct {
	result
	skipped [][]string
}

// A tally adds up the rows of a plan that do one thing to one kind of object.
type tally struct {
	Action, Kind string
	Count        int
	Bytes        int64
}

// A rewrite adds up the groups of a compaction's plan.
type rewrite struct {
	Inputs, Outputs int
	Bytes           int64
}

func (c *collector) Columns(columns []sqlengine.Column) error {
	c.result.Columns = columns
	return nil
}

func (c *collector) Row(values [][]byte) error {
	row := make([]string, len(values))
	for i, v := range values {
		row[i] = string(v)
	}
	c.Total++

	rows := &c.Rows
	if c.value(row, "action") == "skip" {
		rows = &c.skipped
	} else {
		c.addToPlan(row)
	}
	if len(*rows) < shownRows {
		*rows = append(*rows, row)
	}
	return nil
}

// addToPlan adds a row to the sums if it is a plan's. Every plan has the column
// action, and only that of a cleanup has the column kind.
func (c *collector) addToPlan(row []string) {
	action := c.value(row, "action")
	if action == "" {
		return
	}
	kind := c.value(row, "kind")
	if kind == "" {
		c.Rewrite.Inputs += int(c.number(row, "data_files") + c.number(row, "delete_files"))
		c.Rewrite.Outputs += int(c.number(row, "output_files"))
		c.Rewrite.Bytes += c.number(row, "input_bytes")
		return
	}

	c.count(action, kind, c.number(row, "bytes"))
	if c.listed == nil {
		c.listed = procedures.NewPreview()
	}
	c.listed.Add(kind, c.value(row, "name"))
}

// value returns a row's value in the named column, or "" if there is no such column.
func (c *collector) value(row []string, name string) string {
	for i, column := range c.result.Columns {
		if column.Name == name {
			return row[i]
		}
	}
	return ""
}

// number is value for a column of whole numbers. It returns 0 for NULL.
func (c *collector) number(row []string, column string) int64 {
	n, _ := strconv.ParseInt(c.value(row, column), 10, 64)
	return n
}

func (c *collector) count(action, kind string, bytes int64) {
	i := slices.IndexFunc(c.Tallies, func(t tally) bool { return t.Action == action && t.Kind == kind })
	if i < 0 {
		i = len(c.Tallies)
		c.Tallies = append(c.Tallies, tally{Action: action, Kind: kind})
	}
	c.Tallies[i].Count++
	c.Tallies[i].Bytes += bytes
}

func (c *collector) Done(summary sqlengine.Summary) error {
	c.Summary = summary
	c.Idle = len(c.Rows) == 0
	c.Rows = append(c.Rows, head(c.skipped, shownRows-len(c.Rows))...)
	return nil
}

// A cell is a value of a result, or a column's heading, ready to be shown.
type cell struct {
	Text   string
	Number bool
}

// Headings returns the columns' names as words.
func (r *result) Headings() []cell {
	var headings []cell
	for _, column := range r.Columns {
		words := strings.ReplaceAll(column.Name, "_", " ")
		headings = append(headings, cell{Text: capital(words), Number: column.Kind == sqlengine.Number})
	}
	return headings
}

// Cells returns the rows, with sizes in units.
func (r *result) Cells() [][]cell {
	var rows [][]cell
	for _, row := range r.Rows {
		cells := make([]cell, len(row))
		for i, text := range row {
			cells[i] = newCell(r.Columns[i], text)
		}
		rows = append(rows, cells)
	}
	return rows
}

var yesOrNo = map[string]string{"0": "no", "1": "yes"}

func newCell(column sqlengine.Column, text string) cell {
	switch {
	case strings.HasSuffix(column.Name, "bytes"):
		text = sizeText(text)
	case column.Name == "enabled":
		text = yesOrNo[text]
	}
	return cell{Text: text, Number: column.Kind == sqlengine.Number}
}
