// Package predicate turns the SQL text in a maintenance statement into Iceberg
// terms: a WHERE clause into an expression, a value into a literal, and a table
// identifier into its parts.
//
// [Parse] takes three steps. normalize.go respells the predicate for TiDB's MySQL parser, that parser
// builds a syntax tree, and translate.go turns the tree into an expression. On the way, constant.go
// evaluates each constant exactly, and literal.go fits it to the type of its column.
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
	"a constant may use arithmetic, CAST, DATE '...', TIMESTAMP '...', NOW(), CURRENT_DATE and INTERVAL"

// Parse translates a SQL predicate into an expression that holds for exactly the rows where the
// predicate is TRUE. The expression is unbound, which means that it refers to columns by name.
// It has no NOT, uses the schema's spelling of each name, and has literals of its columns' types.
//
// Each condition in it must name a column. Strings follow MySQL's rules; see [FromSpark].
//
// NOW() is now, and times without a zone are read in now's location. As in
// Spark, NaN is greater than every other number.
func Parse(text string, schema *iceberg.Schema, now time.Time) (iceberg.BooleanExpression, error) {
	tr := translator{columns: columnsOf(schema), now: now}
	expr, err := tr.translate(text)
	if err != nil {
		kind := fault.ErrInvalid
		if errors.Is(err, fault.ErrNoColumn) {
			kind = fault.ErrNoColumn
		}
		return nil, fault.Errorf(kind, "predicate %q: %w", abbreviate(text), err)
	}
	return expr, nil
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

func (tr translator) translate(text string) (iceberg.BooleanExpression, error) {
	sql, err := normalize(text, tr.columns)
	if err != nil {
		return nil, err
	}
	node, err := parseExpr(sql)
	if err != nil {
		return nil, err
	}
	return tr.rowsWhere(node, true)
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
	return fmt.Errorf("%s is not supported here; %s", describe(node), supported)
}

// describe prints a node as SQL, for a message.
func describe(node ast.Node) string {
	const flags = format.RestoreStringSingleQuotes | format.RestoreKeyWordUppercase |
		format.RestoreStringWithoutCharset | format.RestoreSpacesAroundBinaryOperation
	var sql strings.Builder
	if node.Restore(format.NewRestoreCtx(flags, &sql)) != nil {
		return "an expression"
	}
	return abbreviate(sql.String())
}

func abbreviate(s string) string {
	const limit = 80
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}
