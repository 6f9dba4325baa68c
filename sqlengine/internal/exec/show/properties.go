package show

import (
	"maps"
	"slices"
	"strconv"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// PropertiesSchema has the columns of SHOW TBLPROPERTIES and SHOW DBPROPERTIES.
var PropertiesSchema = sql.Schema{
	{Name: "key", Type: types.Text},
	{Name: "value", Type: types.LongText},
}

// TableProperties carries out SHOW TBLPROPERTIES.
func TableProperties(env *exec.Env, n *grammar.ShowProperties) error {
	table, err := env.Table(n.Table)
	if err != nil {
		return err
	}
	properties := map[string]string{}
	maps.Copy(properties, table.Metadata().Properties())
	properties["format-version"] = strconv.Itoa(table.Metadata().Version())
	return sendProperties(env, "table "+table.Name().String(), properties, n.Key)
}

// DatabaseProperties carries out SHOW DBPROPERTIES.
func DatabaseProperties(env *exec.Env, n *grammar.ShowDatabaseProperties) error {
	properties, err := env.DatabaseProperties(n.Name)
	if err != nil {
		return err
	}
	return sendProperties(env, "database "+n.Name, properties, n.Key)
}

// sendProperties sends the one property that only names, or all of them if only is empty.
func sendProperties(env *exec.Env, owner string, properties map[string]string, only string) error {
	wanted := exec.PropertySpellings(only)
	var rows [][]any
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if only != "" && !slices.Contains(wanted, key) {
			continue
		}
		text := properties[key]
		if exec.IsSecret(key) {
			text = "(redacted)"
		}
		rows = append(rows, []any{key, text})
	}
	if rows == nil && only != "" {
		env.Note("%s has no property %q", owner, only)
	}
	return env.SendRows(PropertiesSchema, rows)
}
