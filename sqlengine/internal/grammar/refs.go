package grammar

import (
	"math"
	"strings"
	"time"
)

// ref parses what follows ALTER TABLE t, from CREATE, REPLACE or DROP on.
func (p *parser) ref(table TableName) Node {
	n := &Ref{Table: table}
	verb := strings.ToUpper(p.next().Text)
	switch verb {
	case "CREATE":
		n.Create = true
		n.Replace = p.accept("OR", "REPLACE")
	case "REPLACE":
		n.Replace = true
	case "DROP":
		n.Drop = true
	}

	n.Tag = p.accept("TAG")
	if !n.Tag && !p.accept("BRANCH") {
		p.refuse("ALTER TABLE ... "+verb, "BRANCH or TAG")
	}

	switch {
	case n.Drop:
		n.Optional = p.accept("IF", "EXISTS")
	case !n.Replace:
		n.Optional = p.accept("IF", "NOT", "EXISTS")
	case p.peek(0).Is("IF") && p.peek(1).Is("NOT"):
		p.expected("a name; IF NOT EXISTS does not go with REPLACE")
	}

	n.Name = p.name("the name of the branch or tag")
	if !n.Drop {
		p.refOptions(n)
	}
	return n
}

// refOptions parses AS OF VERSION, RETAIN and, for a branch, WITH SNAPSHOT RETENTION.
func (p *parser) refOptions(n *Ref) {
	if p.accept("AS") {
		p.expect("OF", "VERSION")
		n.Snapshot = p.snapshotID()
	}
	if p.accept("RETAIN") {
		n.MaxRefAgeMs = p.milliseconds()
	}
	if n.Tag || !p.accept("WITH") {
		return
	}

	p.expect("SNAPSHOT", "RETENTION")
	if p.peek(1).Is("SNAPSHOTS") {
		n.MinSnapshotsToKeep = p.integer("the number of snapshots", 1, math.MaxInt32)
		p.skip(1)
		if !p.more() {
			return
		}
	}
	n.MaxSnapshotAgeMs = p.milliseconds()
}

func (p *parser) snapshotID() Expr {
	sign := ""
	if p.accept("-") {
		sign = "-"
	}
	if t := p.peek(0); !t.IsInteger() && !isPlaceholder(t) {
		p.expected("a snapshot's id")
	}
	return Expr(sign + p.next().Text)
}

var timeUnits = map[string]time.Duration{"DAYS": 24 * time.Hour, "HOURS": time.Hour, "MINUTES": time.Minute}

// milliseconds parses a time such as 7 DAYS.
func (p *parser) milliseconds() int64 {
	n := p.integer("the time to retain", 1, math.MaxInt32)
	unit, ok := timeUnits[strings.ToUpper(p.peek(0).Text)]
	if !ok {
		p.expected("DAYS, HOURS or MINUTES")
	}
	p.skip(1)
	return int64(n) * unit.Milliseconds()
}
