package windows

import (
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
)

// A function says how many arguments it takes, and computes its value for each row of a partition.
type function struct {
	least, most int
	typ         sql.Type // nil for that of the first argument
	compute     func(*sql.Context, *call, *partition) ([]any, error)
}

var functions = map[string]function{
	"row_number":   {0, 0, types.Int64, byPlace(func(_ *call, _ *partition, i int) any { return int64(i + 1) })},
	"rank":         {0, 0, types.Int64, byPlace(rank)},
	"dense_rank":   {0, 0, types.Int64, denseRanks},
	"percent_rank": {0, 0, types.Float64, byPlace(percentRank)},
	"cume_dist":    {0, 0, types.Float64, byPlace(cumeDist)},
	"ntile":        {1, 1, types.Int64, byPlace(tile)},

	"lag":         {1, 3, nil, neighbors(-1)},
	"lead":        {1, 3, nil, neighbors(+1)},
	"first_value": {1, 1, nil, inFrame(func(_ *call, frame span) int { return frame.from })},
	"last_value":  {1, 1, nil, inFrame(func(_ *call, frame span) int { return frame.to - 1 })},
	"nth_value":   {2, 2, nil, inFrame(func(c *call, frame span) int { return frame.from + c.n - 1 })},
}

// Has reports whether this package has a function with a lower-case name.
func Has(name string) bool { return functions[name].compute != nil }

// Function returns the constructor of a function that this package has. It asks
// coalesce for a type that holds both the value and the default of LAG or LEAD.
func Function(name string, coalesce sql.CreateFuncNArgs) sql.CreateFuncNArgs {
	f := functions[name]
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		// The engine's binder loses an error unless a window function comes with it.
		c := &call{name: name, args: args, typ: f.typ, n: 1, compute: f.compute}
		if len(args) < f.least || len(args) > f.most {
			return c, fault.Errorf(fault.ErrInvalid, "%s cannot take %d arguments", name, len(args))
		}
		if c.typ == nil {
			c.typ = args[0].Type(ctx)
		}

		var err error
		switch {
		case name == "ntile":
			c.n, err = count(ctx, args[0], "the argument of NTILE", 1)
		case name == "nth_value":
			c.n, err = count(ctx, args[1], "the second argument of NTH_VALUE", 1)
		case len(args) > 1:
			c.n, err = count(ctx, args[1], "the second argument of "+nameOf(c), 0)
		}
		if err != nil || len(args) < 3 {
			return c, err
		}

		either, err := coalesce(ctx, args[0], args[2])
		if err != nil {
			return c, err
		}
		c.typ = either.Type(ctx)
		c.args = []sql.Expression{either.Children()[0], args[1], either.Children()[1]}
		return c, nil
	}
}

// byPlace computes a function that depends only on where a row is in its partition.
func byPlace(at func(*call, *partition, int) any) func(*sql.Context, *call, *partition) ([]any, error) {
	return func(_ *sql.Context, c *call, p *partition) ([]any, error) {
		values := make([]any, len(p.rows))
		for i := range values {
			values[i] = at(c, p, i)
		}
		return values, nil
	}
}

func rank(_ *call, p *partition, i int) any { return int64(p.peers[i].from + 1) }

func percentRank(_ *call, p *partition, i int) any {
	return float64(p.peers[i].from) / float64(max(len(p.rows)-1, 1))
}

func cumeDist(_ *call, p *partition, i int) any { return float64(p.peers[i].to) / float64(len(p.rows)) }

// tile gives the rows that are left over to the first tiles, one to each.
func tile(c *call, p *partition, i int) any {
	size := len(p.rows) / c.n
	larger := len(p.rows) % c.n
	if i < larger*(size+1) {
		return int64(i/(size+1) + 1)
	}
	return int64((i-larger)/size + 1)
}

func denseRanks(_ *sql.Context, _ *call, p *partition) ([]any, error) {
	values := make([]any, len(p.rows))
	var rank int64
	for i, peers := range p.peers {
		if peers.from == i {
			rank++
		}
		values[i] = rank
	}
	return values, nil
}

// neighbors computes LAG or LEAD.
func neighbors(direction int) func(*sql.Context, *call, *partition) ([]any, error) {
	return func(ctx *sql.Context, c *call, p *partition) ([]any, error) {
		values := make([]any, len(p.rows))
		hasDefault := len(c.args) == 3
		for i, row := range p.rows {
			var err error
			if other := i + direction*c.n; 0 <= other && other < len(p.rows) {
				values[i], err = c.args[0].Eval(ctx, p.rows[other])
			} else if hasDefault {
				values[i], err = c.args[2].Eval(ctx, row)
			}
			if err == nil && hasDefault {
				values[i], err = convert(ctx, values[i], c.typ)
			}
			if err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

// convert gives a value a type, and a decimal also the type's scale.
func convert(ctx *sql.Context, v any, t sql.Type) (any, error) {
	decimal, isDecimal := t.(sql.DecimalType)
	if v == nil || !isDecimal {
		v, _, err := t.Convert(ctx, v)
		return v, err
	}
	d, err := types.InternalDecimalType.ConvertToDecimal(v)
	if err != nil {
		return nil, err
	}
	padded := new(apd.Decimal)
	_, err = sql.DecimalCtx.Add(padded, d, apd.New(0, -int32(decimal.Scale())))
	return padded, err
}

// inFrame computes a function that takes its value from one row of the frame, or is NULL if that has no such row.
func inFrame(choose func(*call, span) int) func(*sql.Context, *call, *partition) ([]any, error) {
	return func(ctx *sql.Context, c *call, p *partition) ([]any, error) {
		frames, err := p.frames(ctx, c.window)
		if err != nil {
			return nil, err
		}
		values := make([]any, len(frames))
		for i, frame := range frames {
			if chosen := choose(c, frame); frame.from <= chosen && chosen < frame.to {
				if values[i], err = c.args[0].Eval(ctx, p.rows[chosen]); err != nil {
					return nil, err
				}
			}
		}
		return values, nil
	}
}
