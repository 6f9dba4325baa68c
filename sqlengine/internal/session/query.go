package session

import (
	"cmp"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/dolthub/vitess/go/vt/vterrors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

func (x *execution) parse(text string) (ast.Statement, error) {
	stmt, err := ast.ParseWithOptions(x.ctx, text, sql.LoadSqlMode(x.ctx).ParserOptions())
	if err != nil {
		return nil, fault.Errorf(errSyntax, "%.200s", syntaxMessage(err))
	}
	return stmt, nil
}

// syntaxMessage drops vitess's position, which is in text that the user did not write.
func syntaxMessage(err error) string {
	syntax, ok := vterrors.AsSyntaxError(err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(syntax.Message, " at position "+strconv.Itoa(syntax.Position), "", 1)
}

func bind(params []any) map[string]sql.Expression {
	bindings := make(map[string]sql.Expression, len(params))
	for i, v := range params {
		bindings["v"+strconv.Itoa(i+1)] = literal(v)
	}
	return bindings
}

func literal(v any) *expression.Literal {
	switch v := v.(type) {
	case string:
		return expression.NewLiteral(v, types.LongText)
	case time.Time:
		return expression.NewLiteral(v, types.DatetimeMaxPrecision)
	case sql.JSONWrapper:
		return expression.NewLiteral(v, types.JSON)
	case uint64:
		// Compared with a signed column, it would lose digits.
		if v <= math.MaxInt64 {
			return literal(int64(v))
		}
	}
	return expression.NewLiteral(v, types.ApproximateTypeFromValue(v))
}

// stream runs a statement in go-mysql-server. It returns nil only after the last row.
func (x *execution) stream(stmt ast.Statement, start func(sql.Schema) error, each func(sql.Row) error) (err error) {
	// The engine ends, and so cancels, the process whose rows it has delivered.
	// That must not be ours, which may have a commit ahead of it.
	ctx := x.ctx.WithContext(x.ctx.Context)
	sql.WithPid(0)(ctx)

	a := x.engine.queries.Analyzer
	binder := planbuilder.New(ctx, a.Catalog, nil)
	binder.SetBindingsWithExpr(x.bindings)
	node, flags, err := binder.BindOnly(stmt, ctx.Query(), nil)
	if err != nil {
		return err
	}
	if node, err = a.Analyze(ctx, node, nil, flags); err != nil {
		return err
	}
	rows, err := a.ExecBuilder.Build(ctx, node, nil)
	if err != nil {
		return err
	}
	if rows, _, err = rowexec.FinalizeIters(ctx, node, flags, rows); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Close(ctx), x.scope.Err()) }()

	for err = start(node.Schema(ctx)); err == nil; {
		var row sql.Row
		if row, err = rows.Next(ctx); errors.Is(err, io.EOF) {
			return ctx.Err()
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = each(row)
		}
	}
	return err
}

// streamAll is stream for a query of our own, which sql_select_limit must not cut short.
func (x *execution) streamAll(stmt ast.Statement, start func(sql.Schema) error, each func(sql.Row) error) (err error) {
	const variable = "sql_select_limit"
	if isDefault, limit := sql.HasDefaultValue(x.ctx, x.state, variable); !isDefault {
		definition, _, _ := sql.SystemVariables.GetGlobal(variable)
		if err := x.state.SetSessionVariable(x.ctx, variable, definition.GetDefault()); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, x.state.SetSessionVariable(x.ctx, variable, limit)) }()
	}
	return x.stream(stmt, start, each)
}

func anySchema(sql.Schema) error { return nil }

func returnsRows(schema sql.Schema) bool { return len(schema) > 0 && !types.IsOkResultSchema(schema) }

// query runs a statement in go-mysql-server, and sends its rows to the client.
func (x *execution) query(stmt ast.Statement) error {
	var schema sql.Schema
	return x.stream(stmt, func(s sql.Schema) error {
		if schema = s; !returnsRows(schema) {
			return nil
		}
		return x.sendSchema(schema)
	}, func(row sql.Row) error {
		if !x.hasRows {
			return nil
		}
		return x.sendRow(schema, row)
	})
}

func (x *execution) describeQuery(stmt ast.Statement) (sql.Schema, error) {
	switch stmt.(type) {
	case ast.SelectStatement, *ast.Show:
		node, _, err := planbuilder.New(x.ctx, x.engine.queries.Analyzer.Catalog, nil).BindOnly(stmt, x.ctx.Query(), nil)
		if err != nil || !returnsRows(node.Schema(x.ctx)) {
			return nil, err
		}
		return node.Schema(x.ctx), nil
	default:
		return nil, nil
	}
}

// evaluate returns the values of the expressions in one of our own statements.
func (x *execution) evaluate(texts ...grammar.Expr) ([]any, error) {
	exprs := make([]ast.Expr, len(texts))
	for i, text := range texts {
		stmt, err := x.parse("SELECT (" + string(text) + ")")
		query, ok := stmt.(*ast.Select)
		if err != nil || !ok || len(query.SelectExprs) != 1 {
			return nil, fault.Errorf(errSyntax, "syntax error: %.80s is not a valid expression", text)
		}
		exprs[i] = query.SelectExprs[0].(*ast.AliasedExpr).Expr
	}
	return x.values(exprs)
}

// values evaluates expressions that refer to no table but in subqueries.
func (x *execution) values(exprs []ast.Expr) ([]any, error) {
	values := make([]any, len(exprs))
	var hard []ast.Expr
	var places []int
	for i, e := range exprs {
		var ok bool
		if values[i], ok = x.constant(e); !ok {
			hard, places = append(hard, e), append(places, i)
		}
	}
	if hard == nil {
		return values, nil
	}
	return values, x.streamAll(&ast.Select{SelectExprs: selectList(hard)}, anySchema, func(row sql.Row) error {
		for i, place := range places {
			values[place] = row[i]
		}
		return nil
	})
}

// selectList names each column, so that the planner neither merges two nor
// lets one hide a table's column from ORDER BY.
func selectList(exprs []ast.Expr) ast.SelectExprs {
	list := make(ast.SelectExprs, len(exprs))
	for i, e := range exprs {
		list[i] = &ast.AliasedExpr{Expr: e, As: ast.NewColIdent("(value " + strconv.Itoa(i+1) + ")")}
	}
	return list
}

// constant spares the literals of a long INSERT a query for each row.
func (x *execution) constant(e ast.Expr) (any, bool) {
	switch e := e.(type) {
	case *ast.NullVal:
		return nil, true
	case ast.BoolVal:
		return bool(e), true
	case *ast.ParenExpr:
		return x.constant(e.Expr)
	case *ast.SQLVal:
		switch e.Type {
		case ast.StrVal:
			return string(e.Val), true
		case ast.IntVal, ast.FloatVal:
			return parseNumber(string(e.Val))
		case ast.ValArg:
			if bound, ok := x.bindings[string(e.Val[1:])]; ok {
				return bound.(*expression.Literal).Value(), true
			}
		}
	}
	return nil, false
}

func parseNumber(s string) (any, bool) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n, true
	}
	if strings.ContainsAny(s, "eE") {
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil
	}
	d, _, err := apd.NewFromString(s)
	return d, err == nil
}

func (x *execution) sendSchema(schema sql.Schema) error {
	x.hasRows = true
	return x.out.Fields(toFields(x.ctx, schema))
}

func (x *execution) sendRow(schema sql.Schema, row sql.Row) error {
	values := make([]sqltypes.Value, len(schema))
	for i, column := range schema {
		var err error
		if d, ok := row[i].(*apd.Decimal); ok && -d.Exponent > types.DecimalTypeMaxScale {
			// Iceberg's scale goes to 38, which the engine's types would round.
			values[i] = sqltypes.MakeTrusted(sqltypes.Decimal, d.Append(nil, 'f'))
		} else if row[i] != nil {
			if values[i], err = column.Type.SQL(x.ctx, nil, row[i]); err != nil {
				return err
			}
		}
	}
	return x.out.Row(values)
}

func (x *execution) sendRows(schema sql.Schema, rows [][]any) error {
	err := x.sendSchema(schema)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = x.sendRow(schema, rows[i])
	}
	return err
}

func toFields(ctx *sql.Context, schema sql.Schema) []*querypb.Field {
	var fields []*querypb.Field
	for _, c := range schema {
		f := &querypb.Field{
			Name: c.Name, OrgName: c.Name, Table: c.Source, OrgTable: c.Source, Database: c.DatabaseSource,
			Type: c.Type.Type(), ColumnLength: c.Type.MaxTextResponseByteLength(ctx), Charset: uint32(sql.Collation_binary),
		}
		if sqltypes.IsText(f.Type) || f.Type == sqltypes.TypeJSON || f.Type == sqltypes.Enum || f.Type == sqltypes.Set {
			f.Charset = uint32(cmp.Or(ctx.GetCharacterSetResults(), sql.CharacterSet_utf8mb4))
		}
		if !c.Nullable {
			f.Flags |= uint32(querypb.MySqlFlag_NOT_NULL_FLAG)
		}
		if types.IsUnsigned(c.Type) {
			f.Flags |= uint32(querypb.MySqlFlag_UNSIGNED_FLAG)
		}
		switch t := c.Type.(type) {
		case sql.DecimalType:
			f.Decimals = uint32(t.Scale())
		case sql.DatetimeType:
			f.Decimals = uint32(t.Precision())
		case types.TimeType:
			f.Decimals = types.MaxDatetimePrecision
		case sql.NumberType:
			if t.IsFloat() {
				f.Decimals = notFixedDecimals
			}
		}
		fields = append(fields, f)
	}
	return fields
}

// notFixedDecimals keeps clients from rounding a floating-point number.
const notFixedDecimals = 31
