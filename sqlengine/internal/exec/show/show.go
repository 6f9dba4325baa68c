package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/infoschema"
)

func parameterType(t procedures.Type) sql.Type { return resultTypes[t] }

// lowerShow turns the SHOW statements that go-mysql-server cannot answer for
// Iceberg into queries. It returns any other statement as it is.
func (x *execution) lowerShow(stmt ast.Statement) (ast.Statement, error) {
	show, ok := stmt.(*ast.Show)
	if !ok {
		return stmt, x.checkProbe(stmt)
	}
	switch strings.ToLower(show.Type) {
	case ast.TableStatusStr:
		return x.tableStatus(show)
	case "status":
		return x.status(show)
	case ast.CreateProcedureStr:
		return x.createProcedure(show.Table)
	default:
		return stmt, nil
	}
}

// checkProbe answers a query of one of MySQL's own tables with "no such table".
// Drivers that probe for one can do without it, but not without its database.
func (x *execution) checkProbe(stmt ast.Statement) error {
	query, ok := stmt.(*ast.Select)
	if !ok || len(query.From) != 1 {
		return nil
	}
	from, ok := query.From[0].(*ast.AliasedTableExpr)
	if !ok {
		return nil
	}
	name, _ := from.Expr.(ast.TableName)
	if db := name.DbQualifier.String(); (db == "mysql" || db == "performance_schema") && !x.scope.HasNamespace(x.ctx, db) {
		return fault.Errorf(fault.ErrNoTable, "table %s.%s does not exist; of MySQL's own databases, Sinter has only information_schema", db, name.Name)
	}
	return nil
}

func (x *execution) tableStatus(show *ast.Show) (ast.Statement, error) {
	db, err := x.engine.queries.Analyzer.Catalog.Database(x.ctx, cmp.Or(show.Database, x.state.GetCurrentDatabase()))
	if err != nil {
		return nil, err
	}
	filter := cmp.Or(show.Filter, &ast.ShowFilter{})
	stmt, err := x.parseText(fmt.Sprintf("SELECT * FROM (SELECT table_name AS Name, engine AS `Engine`, version AS Version, "+
		"row_format AS `Row_format`, table_rows AS `Rows`, avg_row_length AS `Avg_row_length`, data_length AS Data_length, "+
		"max_data_length AS Max_data_length, index_length AS Index_length, data_free AS Data_free, "+
		"`auto_increment` AS `Auto_increment`, create_time AS Create_time, update_time AS Update_time, check_time AS Check_time, "+
		"table_collation AS `Collation`, `checksum` AS `Checksum`, create_options AS Create_options, table_comment AS `Comment` "+
		"FROM information_schema.tables WHERE table_schema COLLATE utf8mb3_bin = %s AND table_name COLLATE utf8mb3_bin LIKE %s) AS t",
		sqltext.String(db.Name()), sqltext.String(cmp.Or(filter.Like, "%"))))
	if err == nil && filter.Filter != nil {
		stmt.(*ast.Select).AddWhere(filter.Filter)
	}
	return stmt, err
}

func (x *execution) createProcedure(name ast.TableName) (ast.Statement, error) {
	if db := name.DbQualifier.String(); db != "" && !strings.EqualFold(db, infoschema.RoutineSchema) {
		return nil, fault.Errorf(fault.ErrNoProcedure, "procedure %s.%s does not exist; procedures are in the namespace %s",
			db, name.Name, infoschema.RoutineSchema)
	}
	proc, err := x.engine.procedures.Lookup(name.Name.String())
	if err != nil {
		return nil, err
	}
	return x.parseText(fmt.Sprintf("SELECT routine_name AS `Procedure`, sql_mode AS sql_mode, %s AS `Create Procedure`, "+
		"character_set_client AS character_set_client, collation_connection AS collation_connection, "+
		"database_collation AS `Database Collation` FROM information_schema.routines WHERE routine_name = %s",
		sqltext.String(infoschema.Declaration(proc, parameterType)), sqltext.String(proc.Name)))
}
