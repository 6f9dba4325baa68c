package functions

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// locate counts characters, where the engine's LOCATE counts bytes. Like that one, it ignores case.
func locate(ctx *sql.Context, args []any) (any, error) {
	if len(args) != 2 && len(args) != 3 {
		return nil, sql.ErrInvalidArgumentNumber.New("LOCATE", "2 or 3", len(args))
	}
	if slices.Contains(args, nil) {
		return nil, nil
	}
	var texts [2]string
	for i := range texts {
		text, _, err := types.LongText.Convert(ctx, args[i])
		if err != nil {
			return nil, err
		}
		texts[i] = strings.Map(unicode.ToLower, value.Text(text))
	}
	within := []rune(texts[1])
	from := 1.0
	if len(args) == 3 {
		from = math.Round(number(ctx, args[2]))
	}
	if from < 1 || from > float64(len(within)+1) {
		return int32(0), nil
	}
	before, _, found := strings.Cut(string(within[int(from)-1:]), texts[0])
	if !found {
		return int32(0), nil
	}
	return int32(from) + int32(len([]rune(before))), nil
}
