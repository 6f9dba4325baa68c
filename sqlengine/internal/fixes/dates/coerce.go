package dates

import (
	"slices"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

// A coercion returns an expression in the form that its place calls for, or nil if it needs no other.
type coercion func(*sql.Context, sql.Expression) sql.Expression

// implicitCall starts a call that a statement does not spell out.
func implicitCall(name string, arg sql.Expression, zone *time.Location) *Call {
	return &Call{name: name, args: []sql.Expression{arg}, zone: zone, implicit: true}
}

// asText spells a date or time as a client sees it. The engine would give a DATE a time of day, and drop zeros.
func asText(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toText(e, digitsOf(e.Type(ctx)))
}

// asJSONText is like asText, but a time in JSON always has six digits of a second.
func asJSONText(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toText(e, civil.MaxDigits)
}

// asJSON gives the text of a JSON string.
func asJSON(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	c := toText(e, civil.MaxDigits)
	c.apply = func(in *input) any { return `"` + in.dateOrTime(0).Text(civil.MaxDigits) + `"` }
	return c
}

func toText(e sql.Expression, digits int) *Call {
	c := implicitCall("as_text", e, time.UTC)
	c.typ = shortText
	c.apply = func(in *input) any { return in.dateOrTime(0).Text(digits) }
	return c
}

// asNumber makes 20240131 of a DATE, and so on.
func asNumber(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toNumber(e, digitsOf(e.Type(ctx)))
}

// asInteger is like asNumber, but first rounds to a second, so that 23:59:59.7 carries over into the day.
func asInteger(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toNumber(e, 0)
}

func toNumber(e sql.Expression, digits int) *Call {
	c := implicitCall("as_number", e, time.UTC)
	c.typ = numberType(digits)
	c.apply = func(in *input) any {
		return in.toSQLNumber(in.inRange(in.dateOrTime(0).Round(digits)).Number(digits))
	}
	return c
}

// asType converts dates and times to one of their types.
func asType(t sql.Type, zone *time.Location) coercion {
	return func(ctx *sql.Context, e sql.Expression) sql.Expression {
		if !IsTemporal(e.Type(ctx)) || t.Equals(e.Type(ctx)) {
			return nil
		}
		return implicitCall("as_"+t.String(), e, zone).converts(t)
	}
}

// apply returns a copy of a list in which the coercion has been made, and whether that changed any.
func (coerce coercion) apply(ctx *sql.Context, list []sql.Expression) ([]sql.Expression, bool) {
	list = slices.Clone(list)
	changed := false
	for i, e := range list {
		if e == nil || !e.Resolved() {
			continue
		}
		if coerced := coerce(ctx, e); coerced != nil {
			list[i] = coerced
			changed = true
		}
	}
	return list, changed
}

// alike returns the coercion for expressions of which any may be the result. Dates and times
// get a type that holds them all, unless they are mixed with something else, which makes them text.
func alike(ctx *sql.Context, results []sql.Expression, zone *time.Location) coercion {
	if t, mixed := commonType(ctx, results); t != nil && !mixed {
		return asType(t, zone)
	}
	return asText
}

// commonType returns a type for all dates and times in a list, or nil if it has none.
// It also reports whether the list has anything else but NULL.
func commonType(ctx *sql.Context, list []sql.Expression) (common sql.Type, mixed bool) {
	for _, e := range list {
		if !e.Resolved() {
			return nil, true
		}
		t := e.Type(ctx)
		kind, ok := kindOf(t)
		if !ok {
			mixed = mixed || t != types.Null
			continue
		}
		digits := digitsOf(t)
		if other, ok := kindOf(common); ok {
			digits = max(digits, digitsOf(common))
			if other != kind {
				kind = civil.Datetime
			}
		}
		common = typeOf(kind, digits)
	}
	return common, mixed
}
