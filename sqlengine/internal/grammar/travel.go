package grammar

import (
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// These are the kinds of time travel. An Ordinary spells VERSION AS OF x as
// FOR SYSTEM_TIME BETWEEN 'version' AND x, and TIMESTAMP AS OF x likewise. A MySQL parser
// can read that form, so it finds the end of x and keeps the kind.
const (
	ByVersion   = "version"
	ByTimestamp = "timestamp"
)

// travelClause reads the words that start a time travel clause, if tokens start
// with one. It returns their replacement and their number.
func travelClause(tokens []token) (replacement []token, n int, err error) {
	p := &parser{tokens: tokens, script: &script{}}
	afterFor := p.accept("FOR")
	var by string
	switch {
	case p.accept("VERSION", "AS", "OF"), p.accept("SYSTEM_VERSION", "AS", "OF"), p.accept("AS", "OF", "VERSION"):
		by = ByVersion
	case p.accept("TIMESTAMP", "AS", "OF"), p.accept("SYSTEM_TIME", "AS", "OF"), p.accept("AS", "OF", "TIMESTAMP"):
		by = ByTimestamp
	case p.accept("AS", "OF"), afterFor && p.peek(0).Is("SYSTEM_TIME", "VERSION"):
		return nil, 0, fault.Errorf(fault.ErrUnsupported, "this form of time travel is not supported; "+
			"write VERSION AS OF a snapshot id, branch or tag, or TIMESTAMP AS OF a time")
	default:
		return nil, 0, nil
	}

	for _, src := range []string{"FOR", "SYSTEM_TIME", "BETWEEN", sqltext.String(by), "AND"} {
		replacement = append(replacement, token{Kind: sqltext.Word, Spaced: true, Pos: tokens[0].Pos, Text: src})
	}
	return replacement, len(tokens) - len(p.tokens), nil
}
