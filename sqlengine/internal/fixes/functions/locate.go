package functions

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// locate is LOCATE(part, text [, from]). It counts characters, where the engine's counts bytes.
// Like the engine's, it ignores letter case.
func locate(ctx *sql.Context, args []any) (any, error) {
	if len(args) != 2 && len(args) != 3 {
		return nil, sql.ErrInvalidArgumentNumber.New("LOCATE", "2 or 3", len(args))
	}
	if slices.Contains(args, nil) {
		return nil, nil
	}

	part, err := lowerText(ctx, args[0])
	if err != nil {
		return nil, err
	}
	text, err := lowerText(ctx, args[1])
	if err != nil {
		return nil, err
	}

	within := []rune(text)
	from := 1.0
	if len(args) == 3 {
		from = math.Round(number(ctx, args[2]))
	}
	if from < 1 || from > float64(len(within)+1) {
		return int32(0), nil
	}

	before, _, found := strings.Cut(string(within[int(from)-1:]), part)
	if !found {
		return int32(0), nil
	}
	return int32(from) + int32(utf8.RuneCountInString(before)), nil
}

func lowerText(ctx *sql.Context, v any) (string, error) {
	text, _, err := types.LongText.Convert(ctx, v)
	if err != nil {
		return "", err
	}
	return strings.ToLower(value.Text(text)), nil
}
