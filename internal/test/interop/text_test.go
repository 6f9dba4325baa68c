//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// textRows are a query's rows in a form that every engine's can take: a struct
// or map is an object, a list is an array, and any other value is a string.
type textRows struct {
	Columns []string
	Rows    []object
}

type object = map[string]any

func (tb *table) sparkText(query string) (rows textRows) {
	tb.t.Helper()
	require.NoError(tb.t, spark.Call(tb.t.Context(), "rows_as_text", peers.Args{"query": tb.expand(query)}, &rows))
	return rows
}

func (tb *table) sinterText(query string) textRows {
	tb.t.Helper()
	answer := tb.sinter(query)
	rows := textRows{Columns: answer.Columns}
	for _, values := range answer.Rows {
		row := object{}
		for i, text := range values {
			var v any = text
			if text == "NULL" {
				v = nil
			} else if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
				decoder := json.NewDecoder(strings.NewReader(text))
				decoder.UseNumber()
				require.NoError(tb.t, decoder.Decode(&v), text)
			}
			row[answer.Columns[i]] = v
		}
		rows.Rows = append(rows.Rows, row)
	}
	return rows
}

// canonical gives equal values one spelling. With floatBits, they are floating-point numbers of that size.
func canonical(v any, floatBits int) any {
	switch v := v.(type) {
	case nil:
		return nil
	case object:
		out := object{}
		for key, field := range v {
			out[canonicalLeaf(key, floatBits)] = canonical(field, floatBits)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = canonical(element, floatBits)
		}
		return out
	default:
		return canonicalLeaf(fmt.Sprint(v), floatBits)
	}
}

func canonicalLeaf(text string, floatBits int) string {
	if digit, ok := map[string]string{"false": "0", "true": "1"}[text]; ok {
		return digit
	}
	if f, err := strconv.ParseFloat(text, floatBits); err == nil && floatBits > 0 {
		return strconv.FormatFloat(f, 'g', -1, floatBits)
	}
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	}
	return text
}

func jsonText(v any) string {
	text, _ := json.Marshal(v) // It holds only objects, arrays and strings.
	return string(text)
}
