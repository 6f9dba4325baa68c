package infoschema

import (
	"fmt"
	"maps"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
)

// RoutineSchema is the database in which the procedures appear, as in Spark.
const RoutineSchema = "system"

// routines answers the tables about procedures and their parameters.
type routines struct {
	registry procedures.Registry
	typeOf   func(procedures.Type) sql.Type
}

func (r routines) readRoutines(*sql.Context, *table) ([]record, error) {
	var records []record
	for _, proc := range r.registry {
		records = append(records, record{
			"ROUTINE_CATALOG":      catalogName,
			"ROUTINE_SCHEMA":       RoutineSchema,
			"ROUTINE_NAME":         proc.Name,
			"SPECIFIC_NAME":        proc.Name,
			"ROUTINE_TYPE":         "PROCEDURE",
			"DATA_TYPE":            "",
			"ROUTINE_COMMENT":      proc.Help,
			"ROUTINE_BODY":         "EXTERNAL",
			"EXTERNAL_LANGUAGE":    "Go",
			"PARAMETER_STYLE":      "SQL",
			"IS_DETERMINISTIC":     "NO",
			"SQL_DATA_ACCESS":      "MODIFIES SQL DATA",
			"SECURITY_TYPE":        "INVOKER",
			"SQL_MODE":             "",
			"DEFINER":              "",
			"CHARACTER_SET_CLIENT": sql.Collation_Default.CharacterSet().Name(),
			"COLLATION_CONNECTION": sql.Collation_Default.Name(),
			"DATABASE_COLLATION":   sql.Collation_Default.Name(),
		})
	}
	return records, nil
}

func (r routines) readParameters(*sql.Context, *table) ([]record, error) {
	var records []record
	for _, proc := range r.registry {
		for i, p := range proc.Params {
			typ := r.typeOf(p.Type)
			described := describeType(typ)
			maps.Copy(described, record{
				"SPECIFIC_CATALOG": catalogName,
				"SPECIFIC_SCHEMA":  RoutineSchema,
				"SPECIFIC_NAME":    proc.Name,
				"ORDINAL_POSITION": i + 1,
				"PARAMETER_MODE":   "IN",
				"PARAMETER_NAME":   p.Name,
				"DTD_IDENTIFIER":   typeName(typ),
				"ROUTINE_TYPE":     "PROCEDURE",
			})
			records = append(records, described)
		}
	}
	return records, nil
}

// Declaration returns a procedure's signature in MySQL's syntax, from which some drivers
// take its parameters. There is no body to show.
func Declaration(proc *procedures.Procedure, typeOf func(procedures.Type) sql.Type) string {
	params := make([]string, len(proc.Params))
	for i, p := range proc.Params {
		params[i] = "IN " + sqltext.QuoteName(p.Name) + " " + typeName(typeOf(p.Type))
	}
	return fmt.Sprintf("CREATE PROCEDURE %s(%s)\n    SQL SECURITY INVOKER\n    COMMENT %s",
		sqltext.QuoteName(proc.Name), strings.Join(params, ", "), sqltext.String(proc.Help))
}
