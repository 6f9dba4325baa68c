// Package predicate turns the SQL text in a maintenance statement into Iceberg
// terms: a WHERE clause into an expression, a value into a literal or a time, and a table
// identifier into its parts.
//
// [Parse] takes three steps. normalize.go respells the predicate for TiDB's MySQL parser, that parser
// builds a syntax tree, and translate.go turns the tree into an expression. On the way, constant.go
// evaluates each constant exactly, literal.go fits it to the type of its column, and rising.go finds
// the range that a function of a column selects. [Time] and [Text] evaluate arguments with the
// same functions (functions.go), so an expression means the same in both places.
package predicate

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// supported ends the errors for text that this package cannot translate.
const supported = "a predicate compares columns with constants (=, !=, <, <=, >, >=, <=>, IN, BETWEEN, " +
	"IS NULL, LIKE 'prefix%', isnan) and joins the comparisons with AND, OR and NOT; " +
	"a constant may use arithmetic, CAST, DATE '...', TIMESTAMP '...', INTERVAL and functions of dates"

// ErrAmbiguous is the kind of error for an expression that two engines read differently.
var ErrAmbiguous = fault.Errorf(fault.ErrInvalid, "ambiguous expression")

// unknown marks the error for a function or a syntax that this package lacks, as opposed to a wrong value.
type unknown struct{ error }

// A Predicate is a translated WHERE clause.
type Predicate struct {
	// Rows holds for exactly the rows where the predicate is TRUE. It is unbound, which means that it refers to
	// columns by name. It has no NOT, uses the schema's spelling of each name, and has literals of its columns' types.
	Rows iceberg.BooleanExpression
	// Files must hold too, unless it is nil. Only Trino's dialect has such conditions.
	Files *FileCondition
}

// Parse translates a SQL predicate, in which each condition must name a column. The dialect
// decides what dates and times mean. Strings follow MySQL's rules in all; see [FromSpark].
//
// NOW() is now, and times without a zone are read in now's location. As in
// Spark, NaN is greater than every other number.
func Parse(text string, dialect sqltext.Dialect, schema *iceberg.Schema, now time.Time) (Predicate, error) {
	tr := translator{columns: columnsOf(schema), now: now, dialect: dialect}
	p, err := tr.translate(text)
	if err != nil {
		kind := fault.ErrInvalid
		if errors.Is(err, fault.ErrNoColumn) {
			kind = fault.ErrNoColumn
		}
		return Predicate{}, fault.Errorf(kind, "predicate %q: %w", abbreviate(text), err)
	}
	return p, nil
}

// Time evaluates an expression that names no column to an instant, or to nil for NULL. Its parameters are those
// of [Parse]. The error is a fault.ErrUnsupported if the expression may be right, but is beyond this package.
func Time(text string, dialect sqltext.Dialect, now time.Time) (*time.Time, error) {
	tr := translator{now: now, dialect: dialect}
	v, err := tr.evaluate(text)
	if err != nil || v == nil {
		return nil, err
	}
	m, err := tr.read(v)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "%w", err)
	}
	return new(m.instant(now.Location()).In(now.Location())), nil
}

// Text is like [Time] for an expression that builds a string. It reports false for any other.
func Text(text string, dialect sqltext.Dialect, now time.Time) (string, bool) {
	v, err := translator{now: now, dialect: dialect}.evaluate(text)
	result, isText := v.(string)
	return result, err == nil && isText
}

func (tr translator) evaluate(text string) (value, error) {
	var v value
	node, err := tr.parse(text)
	if err == nil {
		v, err = tr.constant(node)
	}
	switch {
	case err == nil || errors.Is(err, ErrAmbiguous):
		return v, err
	case node == nil || errors.As(err, new(unknown)) || errors.Is(err, fault.ErrNoColumn):
		problem, _ := strings.CutSuffix(err.Error(), "; "+supported)
		return nil, fault.Errorf(fault.ErrUnsupported, "%s", problem)
	default:
		return nil, fault.Errorf(fault.ErrInvalid, "%w", err)
	}
}

// FromSpark respells the strings of a predicate in Spark SQL for Parse. It leaves
// the text alone from where it cannot be read, so that Parse reports that.
func FromSpark(text string) string {
	lexer := sqltext.NewLexer(text, sqltext.Options{Dialect: sqltext.Spark})
	var respelled strings.Builder
	for {
		start := lexer.Offset()
		tok, err := lexer.Next()
		if err != nil || tok.Kind == sqltext.EOF {
			return respelled.String() + text[start:]
		}
		respelled.WriteString(text[start:tok.Pos])
		respelled.WriteString(tok.Text)
	}
}

func (tr translator) translate(text string) (Predicate, error) {
	node, err := tr.parse(text)
	if err != nil {
		return Predicate{}, err
	}
	if tr.dialect == sqltext.Trino {
		return tr.conditions(node)
	}
	rows, err := tr.rowsWhere(node, true)
	return Predicate{Rows: rows}, err
}

func (tr translator) parse(text string) (ast.ExprNode, error) {
	sql, err := normalize(text, tr.columns)
	if err != nil {
		return nil, err
	}
	return parseExpr(sql)
}

// parseExpr parses normalized text. Its parentheses are balanced, so nothing in
// it can leave the pair put around it here to add a UNION or a LIMIT.
func parseExpr(sql string) (node ast.ExprNode, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the SQL parser cannot read it; a number may have too many digits")
		}
	}()
	stmt, err := parser.New().ParseOneStmt("DO ("+sql+")", "", "")
	if err != nil {
		return nil, syntaxError(err)
	}
	do, ok := stmt.(*ast.DoStmt)
	if !ok || len(do.Exprs) != 1 {
		return nil, fmt.Errorf("not one expression; %s", supported)
	}
	return do.Exprs[0], nil
}

// syntaxError drops the parser's line and column, which count in normalized text.
func syntaxError(err error) error {
	_, rest, found := strings.Cut(err.Error(), ` near "`)
	if !found {
		return fmt.Errorf("%w; %s", err, supported)
	}
	rest = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(rest), `)"`))
	if rest == "" {
		return fmt.Errorf("it ends too early; %s", supported)
	}
	return fmt.Errorf("syntax error near %q; %s", abbreviate(rest), supported)
}

func unsupported(node ast.Node) error {
	return unknown{fmt.Errorf("%s is not supported here; %s", describe(node), supported)}
}

// describe prints a node as SQL, for a message.
func describe(node ast.Node) string {
	const flags = format.RestoreStringSingleQuotes | format.RestoreKeyWordUppercase |
		format.RestoreStringWithoutCharset | format.RestoreSpacesAroundBinaryOperation
	var sql strings.Builder
	if node.Restore(format.NewRestoreCtx(flags, &sql)) != nil {
		return "an expression"
	}
	return abbreviate(strings.ReplaceAll(sql.String(), " (", "(")) // See callToken.
}

func abbreviate(s string) string {
	const limit = 80
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}
