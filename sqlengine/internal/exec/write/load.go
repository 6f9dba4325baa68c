package write

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// ErrBadFile is the kind of error for a file that LOAD DATA cannot read.
var ErrBadFile = errors.New("the file cannot be loaded")

// An OpenFunc opens one of the client's files.
type OpenFunc func(name string) (io.ReadCloser, error)

// Load carries out LOAD DATA LOCAL.
func Load(env *exec.Env, tx *txn.Manager, n *grammar.Load, open OpenFunc) (exec.OKPacket, error) {
	if err := tx.CheckReadWrite(); err != nil {
		return exec.OKPacket{}, err
	}
	table, err := openTable(env, accounts.Insert, n.Table)
	if err != nil {
		return exec.OKPacket{}, err
	}
	l, err := newLoader(env, n, table)
	if err != nil {
		return exec.OKPacket{}, err
	}

	err = tx.Write(env.Ctx, table, func(batch *storage.Batch) error { return l.fill(batch, open) })
	if err != nil {
		return exec.OKPacket{}, err
	}
	l.warnOfSurprises()
	info := fmt.Sprintf("Records: %d  Deleted: 0  Skipped: %d  Warnings: %d",
		l.inserter.count, l.reader.Empty, env.State.WarningCount())
	return exec.OKPacket{Affected: l.inserter.count, Info: info}, nil
}

// A loader inserts the rows of a client's file.
type loader struct {
	env      *exec.Env
	stmt     *grammar.Load
	targets  []grammar.LoadField // the column or @variable that each of the file's fields goes to
	set      []ast.Expr          // the values of SET
	inserter Inserter            // its columns are those among targets, and then those of SET

	reader  *delimited.Reader
	numbers delimited.Numbers
	dates   []delimited.Dates // one for each of targets
	rounded bool              // the warning about rounding has been given
}

func newLoader(env *exec.Env, n *grammar.Load, table *storage.Table) (*loader, error) {
	l := &loader{env: env, stmt: n, targets: n.Fields}
	if l.targets == nil {
		for _, name := range columnNames(table) {
			l.targets = append(l.targets, grammar.LoadField{Name: name})
		}
	}

	var names []ast.ColIdent
	for _, t := range l.targets {
		if !t.Variable {
			names = append(names, ast.NewColIdent(t.Name))
		}
	}
	for _, set := range n.Set {
		if slices.ContainsFunc(names, func(name ast.ColIdent) bool { return name.EqualString(set.Name) }) {
			return nil, fault.Errorf(fault.ErrInvalid, "column %s gets two values; "+
				"list the file's fields, with a @variable for any that SET is to replace", set.Name)
		}
		expr, err := parseSetValue(env, set.Value)
		if err != nil {
			return nil, err
		}
		names = append(names, ast.NewColIdent(set.Name))
		l.set = append(l.set, expr)
	}
	if names == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "no column gets a value; list one, or add SET")
	}

	columns, err := findColumns(table, names)
	if err != nil {
		return nil, err
	}
	l.inserter = Inserter{Env: env, Fields: table.Schema().Fields(), Columns: columns}
	return l, nil
}

func parseSetValue(env *exec.Env, text grammar.Expr) (ast.Expr, error) {
	if text == "" {
		return &ast.Default{}, nil
	}
	return query.ParseExpr(env, text)
}

// fill reads the whole file into a batch.
func (l *loader) fill(batch *storage.Batch, open OpenFunc) (err error) {
	file, err := open(l.stmt.File)
	if err != nil {
		return badFile(err)
	}
	defer func() {
		closeErr := file.Close()
		err = cmp.Or(err, closeErr)
	}()

	if err := l.start(file); err != nil {
		return l.errorAt(1, badFile(err))
	}
	l.inserter.Batch = batch

	for l.env.Ctx.Err() == nil {
		record, err := l.reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return l.errorAt(l.reader.Line, badFile(err))
		}
		if err := l.addRecord(record); err != nil {
			return l.errorAt(l.reader.Line, l.withAdvice(err))
		}
	}
	if err := l.numbers.Check(); err != nil {
		return l.errorAt(l.reader.Line, badFile(err))
	}
	return l.env.Ctx.Err()
}

// start finds out the file's layout, and how it writes its values.
func (l *loader) start(file io.Reader) (err error) {
	var names []string
	for _, t := range l.targets {
		names = append(names, t.Name)
	}
	l.reader, err = delimited.NewReader(file, l.stmt.Format, names)
	if err != nil {
		return err
	}
	// In MySQL such a statement loads by position, so its writer may know that the header is wrong.
	if l.stmt.Fields != nil && !l.reader.Header && l.reader.Reordered() {
		return errors.New("the ignored header has the columns in another order than the statement lists them; " +
			"list them in the file's order, or leave out IGNORE to load them by name")
	}

	l.numbers.Separator = l.reader.Separator()
	l.dates = make([]delimited.Dates, len(l.targets))
	columns := l.inserter.Columns
	for i, t := range l.targets {
		if !t.Variable {
			l.observe(i, l.inserter.Fields[columns[0]].Type)
			columns = columns[1:]
		}
	}
	return nil
}

func (l *loader) addRecord(record []delimited.Field) error {
	in := &l.inserter
	values := make([]any, 0, len(in.Columns))
	for i, t := range l.targets {
		if t.Variable {
			var v any
			if !record[i].Null {
				v = record[i].Text
			}
			if err := l.env.State.SetUserVariable(l.env.Ctx, t.Name, v, types.LongText); err != nil {
				return err
			}
			continue
		}
		column := in.Fields[in.Columns[len(values)]]
		v, err := l.fieldValue(record[i], column, &l.dates[i])
		if err != nil {
			return fmt.Errorf("column %s: %w", column.Name, err)
		}
		values = append(values, v)
	}

	computed, err := l.evaluateSet()
	if err != nil {
		return err
	}
	row, err := in.nextRow(append(values, computed...))
	if err != nil {
		return err
	}
	return in.Batch.Insert(l.env.Ctx, row)
}

// evaluateSet returns the values of SET for the current record. As in MySQL's strict mode, what
// would give a warning and a NULL or 0 is an error.
func (l *loader) evaluateSet() ([]any, error) {
	state := l.env.State
	exprs, defaults := withoutDefaults(l.set)
	warningsBefore := state.WarningCount()
	values, err := query.Values(l.env, exprs)
	if err != nil {
		return nil, err
	}
	if state.WarningCount() > warningsBefore {
		return nil, fault.Errorf(ErrBadFile, "SET failed: %s", state.Warnings()[0].Message)
	}
	defaults.restore(values)
	return values, nil
}

// warnOfSurprises tells of anything about the finished load that the user may not expect.
func (l *loader) warnOfSurprises() {
	if l.reader.Titles > 0 {
		l.env.Note("title rows above the header were skipped: %d", l.reader.Titles)
	}
	if l.reader.Header {
		l.env.Note("the row of column names was skipped")
	}
	if len(l.reader.Skipped) > 0 {
		l.env.Note("fields of the header that go to no column were skipped: %q", l.reader.Skipped)
	}
	if l.reader.Empty > 0 {
		l.env.Note("rows without any value were skipped: %d", l.reader.Empty)
	}
	if l.reader.Padded {
		l.env.Warn("text keeps the space after each separator; FIELDS TERMINATED BY %q would drop it",
			l.reader.Separator()+" ")
	}
	if l.inserter.count == 0 {
		l.env.Warn("%s has no rows, or the client did not send it", l.stmt.File)
	}
}

// withAdvice adds to the error for a value of the wrong type what the user can do about it.
func (l *loader) withAdvice(err error) error {
	const convert = "to convert a field, read it into a @variable and SET the column, " +
		"with STR_TO_DATE, REPLACE or NULLIF"
	switch {
	case !errors.Is(err, value.ErrWrongType):
		return err
	case l.inserter.count <= 1:
		return fmt.Errorf("%w; to skip a header or title, add IGNORE n LINES; %s", err, convert)
	default:
		return fmt.Errorf("%w; %s", err, convert)
	}
}

// errorAt says that the load failed at a line, unless err knows its line better.
func (l *loader) errorAt(line int, err error) error {
	if located, ok := errors.AsType[*delimited.LineError](err); ok {
		line = located.Line
	}
	return fmt.Errorf("nothing was loaded: line %d of %s: %w", line, l.stmt.File, err)
}

func badFile(err error) error { return fault.Errorf(ErrBadFile, "%w", err) }
