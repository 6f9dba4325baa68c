package infoschema

import (
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

const (
	catalogName = "def" // MySQL's name for its one catalog
	tableType   = "BASE TABLE"
)

var errDropped = errors.New("it was dropped meanwhile")

// load returns a table. If that cannot be read, it also warns, as MySQL does, so the caller can go on to the others.
func load(ctx *sql.Context, db sql.Database, name string) (sql.Table, error) {
	t, ok, err := db.GetTableInsensitive(ctx, name)
	if err == nil && !ok {
		err = errDropped
	}
	if err != nil {
		ctx.Warn(mysql.ERUnknownError, "table %s.%s cannot be read: %v", db.Name(), name, err)
	}
	return t, err
}

// storedTable returns the Iceberg table behind one that load found. A view has none.
func storedTable(ctx *sql.Context, db sql.Database, name string) (*storage.Table, bool) {
	if db.Name() == sql.InformationSchemaDatabaseName {
		return nil, false
	}
	stored, err := tables.ScopeOf(ctx).Table(ctx, storage.Name{Namespace: db.Name(), Table: name})
	return stored, err == nil
}

func readTables(ctx *sql.Context, t *table) ([]record, error) {
	namesOnly := t.readsOnly("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "TABLE_TYPE", "TABLE_COLLATION", "ENGINE")
	var records []record
	err := t.eachTable(ctx, func(db sql.Database, name string) {
		r := record{
			"TABLE_CATALOG":   catalogName,
			"TABLE_SCHEMA":    db.Name(),
			"TABLE_NAME":      name,
			"TABLE_TYPE":      tableType,
			"ENGINE":          engine,
			"TABLE_COLLATION": sql.Collation_Default.Name(),
			"CREATE_OPTIONS":  "",
			"TABLE_COMMENT":   "",
		}
		records = append(records, r)
		if db.Name() == sql.InformationSchemaDatabaseName {
			r["TABLE_TYPE"] = "SYSTEM VIEW"
			r["ENGINE"] = nil
			r["TABLE_COLLATION"] = nil
		} else if !namesOnly {
			describeTable(ctx, r, db, name)
		}
	})
	return records, err
}

// describeTable adds what the table's metadata file says. The count of rows is, as in
// MySQL, an estimate: it includes the rows that delete files mark as deleted.
func describeTable(ctx *sql.Context, r record, db sql.Database, name string) {
	if _, err := load(ctx, db, name); err != nil {
		r["TABLE_COMMENT"] = err.Error()
		return
	}
	stored, ok := storedTable(ctx, db, name)
	if !ok {
		return
	}

	meta := stored.Metadata()
	updated := time.UnixMilli(meta.LastUpdatedMillis()).Truncate(time.Second)
	maps.Copy(r, record{
		"VERSION":       meta.Version(),
		"TABLE_COMMENT": meta.Properties()["comment"],
		"INDEX_LENGTH":  0,
		"UPDATE_TIME":   value.Wall(updated, tables.ScopeOf(ctx).Zone),
	})

	snapshot := meta.CurrentSnapshot()
	if snapshot == nil {
		maps.Copy(r, record{"TABLE_ROWS": 0, "DATA_LENGTH": 0, "AVG_ROW_LENGTH": 0})
		return
	}
	if snapshot.Summary != nil {
		describeTotals(r, snapshot.Summary.Properties)
	}
}

// describeTotals adds the totals that a snapshot's summary has. A writer may leave either out.
func describeTotals(r record, summary map[string]string) {
	rows, rowsErr := strconv.ParseUint(summary["total-records"], 10, 64)
	if rowsErr == nil {
		r["TABLE_ROWS"] = rows
	}
	size, sizeErr := strconv.ParseUint(summary["total-files-size"], 10, 64)
	if sizeErr == nil {
		r["DATA_LENGTH"] = size
	}
	if rowsErr == nil && sizeErr == nil && rows > 0 {
		r["AVG_ROW_LENGTH"] = size / rows
	}
}

func readColumns(ctx *sql.Context, t *table) ([]record, error) {
	var records []record
	err := t.eachTable(ctx, func(db sql.Database, name string) {
		loaded, err := load(ctx, db, name)
		if err != nil {
			return
		}
		defaults := defaultsOf(ctx, db, name)
		for i, c := range loaded.Schema(ctx) {
			if c.HiddenSystem {
				continue
			}
			r := describeType(c.Type)
			maps.Copy(r, record{
				"TABLE_CATALOG":         catalogName,
				"TABLE_SCHEMA":          db.Name(),
				"TABLE_NAME":            name,
				"COLUMN_NAME":           c.Name,
				"ORDINAL_POSITION":      i + 1,
				"COLUMN_DEFAULT":        defaults[c.Name],
				"IS_NULLABLE":           "NO",
				"COLUMN_TYPE":           typeName(c.Type),
				"COLUMN_KEY":            "",
				"EXTRA":                 c.Extra,
				"PRIVILEGES":            "select",
				"COLUMN_COMMENT":        c.Comment,
				"GENERATION_EXPRESSION": "",
			})
			if c.Nullable {
				r["IS_NULLABLE"] = "YES"
			}
			records = append(records, r)
		}
	})
	return records, err
}

// defaultsOf returns the text of each default, by column.
func defaultsOf(ctx *sql.Context, db sql.Database, name string) record {
	defaults := record{}
	if stored, ok := storedTable(ctx, db, name); ok {
		for _, f := range stored.Schema().Fields() {
			if f.WriteDefault != nil {
				defaults[f.Name] = value.Text(f.WriteDefault)
			}
		}
	}
	return defaults
}

// typeName is a type as MySQL writes it, without a character set.
func typeName(t sql.Type) string {
	name, _, _ := strings.Cut(t.String(), " CHARACTER SET")
	name, _, _ = strings.Cut(name, " COLLATE")
	return name
}

// digits has what MySQL gives as the precision of each type of number.
var digits = map[string]int{
	"tinyint": 3, "smallint": 5, "mediumint": 7, "int": 10, "bigint": 19, "float": 12, "double": 22,
}

// describeType fills the columns that COLUMNS and PARAMETERS share.
func describeType(t sql.Type) record {
	name := typeName(t)
	if end := strings.IndexAny(name, "( "); end >= 0 {
		name = name[:end]
	}

	r := record{"DATA_TYPE": name}
	switch t := t.(type) {
	case sql.DecimalType:
		r["NUMERIC_PRECISION"] = t.Precision()
		r["NUMERIC_SCALE"] = t.Scale()
	case sql.NumberType:
		r["NUMERIC_PRECISION"] = digits[name]
		if !t.IsFloat() {
			r["NUMERIC_SCALE"] = 0
		}
	case sql.DatetimeType:
		if t.Type() != sqltypes.Date {
			r["DATETIME_PRECISION"] = t.Precision()
		}
	case types.TimeType:
		r["DATETIME_PRECISION"] = types.MaxDatetimePrecision
	case sql.StringType:
		r["CHARACTER_MAXIMUM_LENGTH"] = t.MaxCharacterLength()
		r["CHARACTER_OCTET_LENGTH"] = t.MaxByteLength()
		if !types.IsBinaryType(t) {
			r["CHARACTER_SET_NAME"] = t.CharacterSet().Name()
			r["COLLATION_NAME"] = t.Collation().Name()
		}
	}
	return r
}
