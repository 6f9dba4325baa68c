package functions

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// The engine copies a JSON document before it edits or merges it, and that copy has null in place of each decimal.
var (
	jsonEditors = []string{
		"json_set", "json_insert", "json_replace", "json_remove", "json_array_append", "json_array_insert",
	}
	jsonMergers = []string{"json_merge_patch", "json_merge_preserve"}
)

// protectDecimals sees to it that a function loses no decimal of the JSON documents among its arguments.
func protectDecimals(ctx *sql.Context, function string, args []any) error {
	edits := slices.Contains(jsonEditors, function)
	if !edits && !slices.Contains(jsonMergers, function) {
		return nil
	}
	doc, ok := args[0].(sql.JSONWrapper)
	if !ok {
		return nil
	}
	decoded, err := doc.ToInterface(ctx)
	if err != nil {
		return err
	}

	if edits {
		args[0] = value.Editable{Val: decoded}
	} else if value.HasDecimal(decoded) {
		return fault.Errorf(fault.ErrUnsupported,
			"%s would lose the decimal numbers of its first argument; use JSON_SET, or CAST it AS CHAR", function)
	}
	return nil
}
