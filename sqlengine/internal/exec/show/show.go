// Package show carries out SHOW and HELP.
//
// go-mysql-server answers most forms of SHOW by itself. [Parse] turns the few that it cannot answer
// for Iceberg tables into queries, and [Run] runs either kind. The forms that MySQL lacks, or whose
// answer is all Sinter's own, have a function each.
package show

import (
	"cmp"
	"fmt"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/infoschema"
)

// Parse is like query.Parse, but returns a query in place of a SHOW that go-mysql-server cannot answer.
func Parse(env *exec.Env, text string) (ast.Statement, error) {
	return query.ParseAndRewrite(env, text, func(stmt *ast.Show) (ast.Statement, error) {
		switch strings.ToLower(stmt.Type) {
		case ast.TableStatusStr:
			return tableStatusQuery(env, stmt)
		case "status":
			return statusQuery(env, stmt)
		case ast.CreateProcedureStr:
			return createProcedureQuery(env, stmt.Table)
		default:
			return stmt, nil
		}
	})
}

// Run carries out a SHOW that Parse has left as it was.
func Run(env *exec.Env, stmt *ast.Show) error {
	env.Scope.Transaction = nil // SHOW describes the catalog as it is now, even within a transaction.
	if strings.EqualFold(stmt.Type, "variables") && env.Service != nil {
		return showVariables(env, stmt)
	}
	return query.Send(env, stmt)
}

// tableStatusSQL takes the name of a database, and a pattern for its tables.
const tableStatusSQL = "SELECT * FROM (SELECT table_name AS Name, engine AS `Engine`, version AS Version, " +
	"row_format AS `Row_format`, table_rows AS `Rows`, avg_row_length AS `Avg_row_length`, " +
	"data_length AS Data_length, max_data_length AS Max_data_length, index_length AS Index_length, " +
	"data_free AS Data_free, `auto_increment` AS `Auto_increment`, create_time AS Create_time, " +
	"update_time AS Update_time, check_time AS Check_time, table_collation AS `Collation`, " +
	"`checksum` AS `Checksum`, create_options AS Create_options, table_comment AS `Comment` " +
	"FROM information_schema.tables " +
	"WHERE table_schema COLLATE utf8mb3_bin = %s AND table_name COLLATE utf8mb3_bin LIKE %s) AS t"

func tableStatusQuery(env *exec.Env, stmt *ast.Show) (ast.Statement, error) {
	db, err := env.Analyzer.Catalog.Database(env.Ctx, cmp.Or(stmt.Database, env.State.GetCurrentDatabase()))
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf(tableStatusSQL, sqltext.String(db.Name()), sqltext.String(likePattern(stmt)))
	return parseWithWhere(env, text, stmt)
}

// likePattern returns the pattern of a SHOW's LIKE clause, or else one that matches everything.
func likePattern(stmt *ast.Show) string {
	if stmt.Filter == nil || stmt.Filter.Like == "" {
		return "%"
	}
	return stmt.Filter.Like
}

// parseWithWhere parses a SELECT, and adds to it the WHERE clause of the SHOW that it stands for.
func parseWithWhere(env *exec.Env, text string, stmt *ast.Show) (ast.Statement, error) {
	parsed, err := query.ParseWithoutViews(env, text)
	if err != nil {
		return nil, err
	}
	if stmt.Filter != nil && stmt.Filter.Filter != nil {
		parsed.(*ast.Select).AddWhere(stmt.Filter.Filter)
	}
	return parsed, nil
}

// createProcedureSQL takes a procedure's declaration and its name.
const createProcedureSQL = "SELECT routine_name AS `Procedure`, sql_mode AS sql_mode, %s AS `Create Procedure`, " +
	"character_set_client AS character_set_client, collation_connection AS collation_connection, " +
	"database_collation AS `Database Collation` FROM information_schema.routines WHERE routine_name = %s"

func createProcedureQuery(env *exec.Env, name ast.TableName) (ast.Statement, error) {
	if db := name.DbQualifier.String(); db != "" && !strings.EqualFold(db, infoschema.RoutineSchema) {
		return nil, fault.Errorf(fault.ErrNoProcedure,
			"procedure %s.%s does not exist; procedures are in the namespace %s",
			db, name.Name, infoschema.RoutineSchema)
	}
	proc, err := env.Procedures.Lookup(name.Name.String())
	if err != nil {
		return nil, err
	}
	declaration := infoschema.Declaration(proc, exec.SQLType)
	text := fmt.Sprintf(createProcedureSQL, sqltext.String(declaration), sqltext.String(proc.Name))
	return query.ParseWithoutViews(env, text)
}
