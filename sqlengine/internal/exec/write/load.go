package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

var errBadFile = errors.New("the file cannot be loaded")

// A loader inserts the rows of a client's file.
type loader struct {
	inserter
	stmt    *grammar.Load
	targets []grammar.LoadField
	set     []ast.Expr
	reader  *delimited.Reader
	numbers delimited.Numbers
	rounded bool
}

func (x *execution) load(n *grammar.Load) (Outcome, error) {
	if err := x.checkReadWrite(); err != nil {
		return Outcome{}, err
	}
	table, err := x.writableTable(ast.TableName{DbQualifier: ast.NewTableIdent(n.Table.Database), Name: ast.NewTableIdent(n.Table.Table)})
	if err != nil {
		return Outcome{}, err
	}
	l := &loader{inserter: inserter{execution: x, fields: table.Schema().Fields()}, stmt: n}
	if err := l.bind(table); err != nil {
		return Outcome{}, err
	}
	if err := x.write(table, l.fill); err != nil {
		return Outcome{}, err
	}
	l.remark()
	info := fmt.Sprintf("Records: %d  Deleted: 0  Skipped: %d  Warnings: %d", l.count, l.reader.Empty, x.WarningCount())
	return Outcome{Affected: l.count, Info: info}, nil
}

// remark tells of what the user may not expect.
func (l *loader) remark() {
	if l.reader.Header {
		l.warn(levelNote, "the row of column names was skipped")
	}
	if l.reader.Empty > 0 {
		l.warn(levelNote, "rows without any value were skipped: %d", l.reader.Empty)
	}
	if l.reader.Padded {
		l.warn(levelWarning, "text keeps the space after each separator; FIELDS TERMINATED BY %q would drop it", l.reader.Separator()+" ")
	}
	if l.count == 0 {
		l.warn(levelWarning, "%s has no rows, or the client did not send it", l.stmt.File)
	}
}

// bind finds the columns that the file's fields fill, followed by those of SET.
func (l *loader) bind(table *storage.Table) (err error) {
	l.targets = l.stmt.Fields
	if l.targets == nil {
		for _, f := range l.fields {
			l.targets = append(l.targets, grammar.LoadField{Name: f.Name})
		}
	}
	var names []ast.ColIdent
	for _, t := range l.targets {
		if !t.Variable {
			names = append(names, ast.NewColIdent(t.Name))
		}
	}
	for _, set := range l.stmt.Set {
		if slices.ContainsFunc(names, func(name ast.ColIdent) bool { return name.EqualString(set.Name) }) {
			return fault.Errorf(fault.ErrInvalid, "column %s gets two values; list the file's fields, with a @variable for any that SET is to replace", set.Name)
		}
		var expr ast.Expr = &ast.Default{}
		if set.Value != "" {
			if expr, err = l.parseExpr(set.Value); err != nil {
				return err
			}
		}
		names = append(names, ast.NewColIdent(set.Name))
		l.set = append(l.set, expr)
	}
	if names == nil {
		return fault.Errorf(fault.ErrInvalid, "no column gets a value; list one, or add SET")
	}
	l.columns, err = findColumns(table, names)
	return err
}

func (l *loader) fill(batch *storage.Batch) (err error) {
	file, err := l.client.Open(l.stmt.File)
	if err != nil {
		return fault.Errorf(errBadFile, "%w", err)
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	var names []string
	for _, t := range l.targets {
		names = append(names, t.Name)
	}
	if l.reader, err = delimited.NewReader(file, l.stmt.Format, names); err != nil {
		return l.at(1, fault.Errorf(errBadFile, "%w", err))
	}
	l.batch, l.numbers.Separator = batch, l.reader.Separator()
	for l.ctx.Err() == nil {
		record, err := l.reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return l.at(l.reader.Line, fault.Errorf(errBadFile, "%w", err))
		}
		if err := l.addRecord(record); err != nil {
			return l.at(l.reader.Line, l.advise(err))
		}
	}
	if line, err := l.numbers.Check(); err != nil {
		return l.at(line, fault.Errorf(errBadFile, "%w", err))
	}
	return l.ctx.Err()
}

func (l *loader) advise(err error) error {
	const convert = "to convert a field, read it into a @variable and SET the column, with STR_TO_DATE, REPLACE or NULLIF"
	switch {
	case !errors.Is(err, value.ErrWrongType):
		return err
	case l.count <= 1:
		return fmt.Errorf("%w; to skip a header or title, add IGNORE n LINES; %s", err, convert)
	default:
		return fmt.Errorf("%w; %s", err, convert)
	}
}

func (l *loader) at(line int, err error) error {
	return fmt.Errorf("nothing was loaded: line %d of %s: %w", line, l.stmt.File, err)
}

func (l *loader) addRecord(record []delimited.Field) error {
	values := make([]any, 0, len(l.columns))
	for i, t := range l.targets {
		if t.Variable {
			var v any
			if !record[i].Null {
				v = record[i].Text
			}
			if err := l.state.SetUserVariable(l.ctx, t.Name, v, types.LongText); err != nil {
				return err
			}
			continue
		}
		column := l.fields[l.columns[len(values)]]
		v, err := l.read(record[i], column)
		if err != nil {
			return fmt.Errorf("column %s: %w", column.Name, err)
		}
		values = append(values, v)
	}
	computed, err := l.compute()
	if err != nil {
		return err
	}
	row, err := l.row(append(values, computed...))
	if err != nil {
		return err
	}
	return l.batch.Insert(l.ctx, row)
}

// compute evaluates SET. As in MySQL's strict mode, what would be a warning and a NULL or 0 is an error.
func (l *loader) compute() ([]any, error) {
	exprs, markDefaults := withoutDefaults(l.set)
	before := l.WarningCount()
	values, err := l.values(exprs)
	if err != nil {
		return nil, err
	}
	if l.WarningCount() > before {
		return nil, fault.Errorf(errBadFile, "SET failed: %s", l.state.Warnings()[0].Message)
	}
	markDefaults(values)
	return values, nil
}
