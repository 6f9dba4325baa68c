package main

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/sinter/sinter/sqlengine"
)

// A format lays out one result as text. It may hold rows back until end.
type format interface {
	header() string
	row(values [][]byte) string
	end() string
}

// formats has the constructor for each value of --format.
var formats = map[string]func([]sqlengine.Column) format{
	"table": func(columns []sqlengine.Column) format { return &tableFormat{columns: columns} },
	"tsv":   func(columns []sqlengine.Column) format { return tsvFormat(columns) },
	"json":  func(columns []sqlengine.Column) format { return jsonFormat(columns) },
}

// A printer is the sqlengine.Output that writes results to one stream and messages to another.
type printer struct {
	results  *bufio.Writer
	messages io.Writer
	start    func([]sqlengine.Column) format
	current  format // nil between results
}

func newPrinter(name string, results, messages io.Writer) (*printer, error) {
	start, ok := formats[name]
	if !ok {
		return nil, fmt.Errorf("unknown format %q; the formats are table, tsv and json", name)
	}
	return &printer{results: bufio.NewWriter(results), messages: messages, start: start}, nil
}

func (p *printer) Columns(columns []sqlengine.Column) error {
	p.current = p.start(columns)
	return p.write(p.current.header())
}

func (p *printer) Row(values [][]byte) error { return p.write(p.current.row(values)) }

// write buffers whole lines, and flushes only between them. So the output of a
// statement that fails midway does not end in half a row.
func (p *printer) write(lines string) error {
	if len(lines) > p.results.Available() {
		if err := p.results.Flush(); err != nil {
			return err
		}
	}
	_, err := p.results.WriteString(lines)
	return err
}

func (p *printer) Done(summary sqlengine.Summary) error {
	// The id of a queued job is printed as a result, since a script will want to read it.
	if summary.Job != 0 {
		if err := p.Columns([]sqlengine.Column{{Name: "job_id", Kind: sqlengine.Number}}); err != nil {
			return err
		}
		if err := p.Row([][]byte{strconv.AppendInt(nil, summary.Job, 10)}); err != nil {
			return err
		}
	}
	if p.current != nil {
		if err := p.write(p.current.end()); err != nil {
			return err
		}
		p.current = nil
	}
	if err := p.results.Flush(); err != nil {
		return err
	}

	var lines strings.Builder
	for _, message := range summary.Messages {
		lines.WriteString(message + "\n")
	}
	for _, warning := range summary.Warnings {
		lines.WriteString("warning: " + warning + "\n")
	}
	_, err := io.WriteString(p.messages, lines.String())
	return err
}

// tableFormat draws a grid. It holds all rows back, since the widths depend on them.
type tableFormat struct {
	columns []sqlengine.Column
	rows    []table.Row
}

func (*tableFormat) header() string { return "" }

func (t *tableFormat) row(values [][]byte) string {
	row := make(table.Row, len(values))
	for i, v := range values {
		switch {
		case v == nil:
			row[i] = "NULL"
		case t.columns[i].Kind == sqlengine.Binary:
			row[i] = "0x" + hex.EncodeToString(v)
		default:
			row[i] = string(v)
		}
	}
	t.rows = append(t.rows, row)
	return ""
}

// end turns a lone row on its side if it is too wide for a terminal, as most procedures' results are.
func (t *tableFormat) end() string {
	const maxWidth = 120
	grid := t.grid()
	loneRow := len(t.rows) == 1 && len(t.columns) > 1
	if !loneRow || text.LongestLineLen(grid) <= maxWidth {
		return grid + "\n"
	}

	w := table.NewWriter()
	for i, c := range t.columns {
		w.AppendRow(table.Row{c.Name, t.rows[0][i]})
	}
	return w.Render() + "\n"
}

func (t *tableFormat) grid() string {
	var header table.Row
	var configs []table.ColumnConfig
	for i, c := range t.columns {
		header = append(header, c.Name)
		if c.Kind == sqlengine.Number {
			configs = append(configs, table.ColumnConfig{Number: i + 1, Align: text.AlignRight})
		}
	}

	w := table.NewWriter()
	w.Style().Format.Header = text.FormatDefault
	w.SetColumnConfigs(configs)
	w.AppendHeader(header)
	w.AppendRows(t.rows)
	return w.Render()
}

// tsvFormat is that of mysql --batch.
type tsvFormat []sqlengine.Column

var tsvEscaper = strings.NewReplacer("\\", `\\`, "\t", `\t`, "\n", `\n`, "\x00", `\0`)

func (columns tsvFormat) header() string {
	names := make([][]byte, len(columns))
	for i, c := range columns {
		names[i] = []byte(c.Name)
	}
	return columns.row(names)
}

func (tsvFormat) row(values [][]byte) string {
	fields := make([]string, len(values))
	for i, v := range values {
		fields[i] = "NULL"
		if v != nil {
			fields[i] = tsvEscaper.Replace(string(v))
		}
	}
	return strings.Join(fields, "\t") + "\n"
}

func (tsvFormat) end() string { return "" }

// jsonFormat is one object on a line for each row, its keys in the columns' order.
type jsonFormat []sqlengine.Column

func (jsonFormat) header() string { return "" }

func (columns jsonFormat) row(values [][]byte) string {
	members := make([]string, len(values))
	for i, v := range values {
		members[i] = jsonString(columns[i].Name) + ": " + jsonValue(columns[i].Kind, v)
	}
	return "{" + strings.Join(members, ", ") + "}\n"
}

func (jsonFormat) end() string { return "" }

func jsonValue(kind sqlengine.Kind, v []byte) string {
	switch {
	case v == nil:
		return "null"
	case kind == sqlengine.Binary:
		return jsonString(hex.EncodeToString(v))
	case kind != sqlengine.Text && json.Valid(v): // A number such as NaN is not valid JSON.
		return string(v)
	default:
		return jsonString(string(v))
	}
}

func jsonString(s string) string {
	quoted, _ := json.Marshal(s) // It cannot fail on a string.
	return string(quoted)
}
