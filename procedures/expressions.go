package procedures

import (
	"time"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/predicate"
)

// ErrAmbiguous is the kind of error for an expression that two engines would read differently.
var ErrAmbiguous = predicate.ErrAmbiguous

// A Clock says what dates and times mean in a procedure's arguments and predicates.
type Clock struct {
	dialect sqltext.Dialect
	now     time.Time // in the zone of times that name none
}

// Clock returns the procedure's reading of times, for a statement that starts at now in the session's zone.
// It is that of the engine whose statement the procedure is.
func (p *Procedure) Clock(now time.Time) Clock {
	switch {
	case p.Syntax == Call:
		return Clock{dialect: sqltext.Spark, now: now}
	case p == compact:
		return Clock{dialect: sqltext.MySQL, now: now}
	case p.inUTC:
		return Clock{dialect: sqltext.Trino, now: now.UTC()}
	default:
		return Clock{dialect: sqltext.Trino, now: now}
	}
}

// Zone returns the zone of the times that name none.
func (c Clock) Zone() *time.Location { return c.now.Location() }

// Time evaluates an expression such as date_sub(current_date(), 7). It returns nil for NULL. The error
// is storage.ErrUnsupported if the expression has a function or a syntax that predicates lack too.
func (c Clock) Time(expression string) (*time.Time, error) {
	return predicate.Time(expression, c.dialect, c.now)
}

// Text evaluates an expression that builds a string from dates, as with concat or
// date_format. It reports false for any other expression.
func (c Clock) Text(expression string) (string, bool) {
	return predicate.Text(expression, c.dialect, c.now)
}
