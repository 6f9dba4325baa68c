package session

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/dolthub/vitess/go/vt/vterrors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (x *execution) parse(text string) (ast.Statement, error) {
	stmt, err := x.parseText(text)
	if err == nil {
		stmt, err = x.lowerShow(stmt)
	}
	if err != nil || len(x.views) == 0 {
		return stmt, err
	}
	if err := x.views.checkTarget(stmt); err != nil {
		return nil, err
	}
	return stmt, x.expandViews(stmt, view{views: x.views}, new(int))
}

// parseText is parse without the session's views.
func (x *execution) parseText(text string) (ast.Statement, error) {
	stmt, err := ast.ParseWithOptions(x.ctx, text, sql.LoadSqlMode(x.ctx).ParserOptions())
	if err != nil {
		return nil, fault.Errorf(errSyntax, "%.200s", syntaxMessage(err))
	}
	if err := repair.Intervals(text, stmt); err != nil {
		return nil, err
	}
	if strings.Contains(text, "@@") {
		if err := ast.Walk(x.bindVariables, stmt); err != nil {
			return nil, err
		}
	}
	return stmt, ast.Walk(x.prepareNode, stmt)
}

// prepareNode checks a cast, and hides decimal constants from the binder, which would round one
// to the scale of the column that it is compared with, and find 5.00 = 5.004.
func (x *execution) prepareNode(node ast.SQLNode) (bool, error) {
	switch n := node.(type) {
	case *ast.ComparisonExpr:
		n.Left = x.shieldDecimal(n.Left)
		n.Right = x.shieldDecimal(n.Right)
	case *ast.ConvertExpr:
		return true, functions.CheckCast(n)
	case *ast.SetOp: // Walk leaves these parts out.
		return true, ast.Walk(x.prepareNode, n.With, n.OrderBy)
	}
	return true, nil
}

func (x *execution) shieldDecimal(e ast.Expr) ast.Expr {
	v, _ := x.constant(e)
	if _, ok := v.(*apd.Decimal); ok {
		return &ast.FuncExpr{Name: ast.NewColIdent("coalesce"), Exprs: ast.SelectExprs{&ast.AliasedExpr{Expr: e}}}
	}
	return e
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
		bindings["v"+strconv.Itoa(i+1)] = value.Literal(v)
	}
	return bindings
}

func (x *execution) newBinder(ctx *sql.Context) *planbuilder.Builder {
	binder := planbuilder.New(ctx, x.engine.queries.Analyzer.Catalog, nil)
	binder.SetBindingsWithExpr(x.bindings)
	return binder
}

// A revision changes a plan after its analysis and before it runs.
type revision func(*sql.Context, sql.Node) (sql.Node, error)

// stream runs a statement in go-mysql-server. It returns nil only after the last row.
func (x *execution) stream(stmt ast.Statement, start func(sql.Schema) error, each func(sql.Row) error, revisions ...revision) (err error) {
	if err := x.travel(stmt); err != nil {
		return err
	}
	// The engine ends, and so cancels, the process whose rows it has delivered.
	// That must not be ours, which may have a commit ahead of it.
	ctx := x.ctx.WithContext(x.ctx.Context)
	sql.WithPid(0)(ctx)

	a := x.engine.queries.Analyzer
	node, flags, err := x.newBinder(ctx).BindOnly(stmt, ctx.Query(), nil)
	if err != nil {
		return err
	}
	if node, err = a.Analyze(ctx, node, nil, flags); err != nil {
		return err
	}
	for _, revise := range revisions {
		if node, err = revise(ctx, node); err != nil {
			return err
		}
	}
	if node, err = memory.Meter(ctx, node); err != nil {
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
func (x *execution) streamAll(stmt ast.Statement, start func(sql.Schema) error, each func(sql.Row) error, revisions ...revision) (err error) {
	const variable = "sql_select_limit"
	if isDefault, limit := sql.HasDefaultValue(x.ctx, x.state, variable); !isDefault {
		definition, _, _ := sql.SystemVariables.GetGlobal(variable)
		if err := x.state.SetSessionVariable(x.ctx, variable, definition.GetDefault()); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, x.state.SetSessionVariable(x.ctx, variable, limit)) }()
	}
	return x.stream(stmt, start, each, revisions...)
}

func anySchema(sql.Schema) error { return nil }

func returnsRows(schema sql.Schema) bool { return len(schema) > 0 && !types.IsOkResultSchema(schema) }

// query runs a statement in go-mysql-server, and sends its rows to the client.
func (x *execution) query(stmt ast.Statement) error {
	var schema sql.Schema
	return x.stream(stmt, func(s sql.Schema) error {
		schema = s
		if !returnsRows(schema) {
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
		if known, err := x.travelIfFixed(stmt); !known {
			return nil, err
		}
		node, _, err := planbuilder.New(x.ctx, x.engine.queries.Analyzer.Catalog, nil).BindOnly(stmt, x.ctx.Query(), nil)
		if err != nil || !returnsRows(node.Schema(x.ctx)) {
			return nil, err
		}
		return node.Schema(x.ctx), nil
	default:
		return nil, nil
	}
}

func (x *execution) sendSchema(schema sql.Schema) error {
	x.hasRows = true
	return x.out.Fields(toFields(x.ctx, schema))
}

func (x *execution) sendRow(schema sql.Schema, row sql.Row) error {
	values := make([]sqltypes.Value, len(schema))
	for i, column := range schema {
		var err error
		if row[i] != nil {
			if values[i], err = value.Wire(x.ctx, column.Type, row[i]); err != nil {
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
			if c.Source == "" { // The engine underrates an expression's digits, and drivers size buffers by them.
				f.ColumnLength += types.DecimalTypeMaxPrecision - uint32(t.Precision())
			}
		case sql.DatetimeType:
			f.Decimals = uint32(t.Precision())
		case types.TimeType:
			f.Decimals = types.MaxDatetimePrecision
		case sql.NumberType:
			if t.IsFloat() {
				f.Decimals = notFixedDecimals
			}
			if t.DisplayWidth() == 1 {
				f.ColumnLength = 1 // By this drivers know a boolean.
			}
		}
		fields = append(fields, f)
	}
	return fields
}

// notFixedDecimals keeps clients from rounding a floating-point number.
const notFixedDecimals = 31
