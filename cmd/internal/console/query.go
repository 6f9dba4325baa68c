package console

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
)

// shownRows is how many rows of a result a page has.
const shownRows = 200

// A result is what a statement answered.
type result struct {
	Columns []sqlengine.Column
	Rows    [][]string
	Total   int     // of rows, shown or not
	Tallies []tally // of all rows of a plan
	Rewrite rewrite // likewise
	Idle    bool    // every row skips
	sqlengine.Summary
	Problem string // the statement's error

	listed *procedures.Preview // all that the plan of a cleanup takes; nil for any other result
}

// query runs a statement as the user of a request, which may have ended. progress may be nil.
func (c *Console) query(ctx context.Context, r *request, sql string, progress func(procedures.Event)) *result {
	session := c.cfg.Engine.NewSessionFor(r.account, r.RemoteAddr)
	defer session.Close()
	session.Progress = progress
	var out collector
	err := session.Run(ctx, sql, &out)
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
	into := &c.Rows
	if action := c.value(row, "action"); action == "skip" {
		into = &c.skipped
	} else if kind := c.value(row, "kind"); action != "" && kind != "" {
		c.count(action, kind, c.number(row, "bytes"))
		if c.listed == nil {
			c.listed = procedures.NewPreview()
		}
		c.listed.Add(kind, c.value(row, "name"))
	} else if action != "" {
		c.Rewrite.Inputs += int(c.number(row, "data_files") + c.number(row, "delete_files"))
		c.Rewrite.Outputs += int(c.number(row, "output_files"))
		c.Rewrite.Bytes += c.number(row, "input_bytes")
	}
	c.Total++
	if len(*into) < shownRows {
		*into = append(*into, row)
	}
	return nil
}

func (c *collector) value(row []string, column string) string {
	if i := slices.IndexFunc(c.result.Columns, func(c sqlengine.Column) bool { return c.Name == column }); i >= 0 {
		return row[i]
	}
	return ""
}

// number returns 0 for NULL.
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
	c.Rows = append(c.Rows, c.skipped[:min(len(c.skipped), shownRows-len(c.Rows))]...)
	return nil
}

// A cell is a value of a result, or a column's heading, ready to be shown.
type cell struct {
	Text   string
	Number bool
}

// Headings returns the columns' names as words.
func (r *result) Headings() (headings []cell) {
	for _, c := range r.Columns {
		headings = append(headings, cell{capital(strings.ReplaceAll(c.Name, "_", " ")), c.Kind == sqlengine.Number})
	}
	return headings
}

// Cells returns the rows, with sizes in units.
func (r *result) Cells() (rows [][]cell) {
	for _, row := range r.Rows {
		cells := make([]cell, len(row))
		for i, text := range row {
			if name := r.Columns[i].Name; strings.HasSuffix(name, "bytes") {
				text = sizeText(text)
			} else if name == "enabled" {
				text = map[string]string{"0": "no", "1": "yes"}[text]
			}
			cells[i] = cell{text, r.Columns[i].Kind == sqlengine.Number}
		}
		rows = append(rows, cells)
	}
	return rows
}
