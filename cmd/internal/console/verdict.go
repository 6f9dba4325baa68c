package console

import (
	"math"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

// A verdict says in plain words how a table is.
type verdict struct {
	Text    string
	Why     string
	Tone    string  // the style of its badge: good, warn, bad or quiet
	Action  string  // the name of the action that would mend the table, if any
	badness float64 // orders tables
}

// dueVerdicts has the verdict on a table by the first kind of work that is due.
var dueVerdicts = map[procedures.Kind]verdict{
	procedures.KindFull:           {Text: "Too many small files", Action: string(procedures.KindFull)},
	procedures.KindMajor:          {Text: "Many deleted rows", Action: string(procedures.KindMajor)},
	procedures.KindMinor:          {Text: "Delete files piling up", Action: string(procedures.KindMinor)},
	procedures.KindManifests:      {Text: "Too many manifests"},
	procedures.KindTableStats:     {Text: "Stale statistics"},
	procedures.KindPartitionStats: {Text: "Stale statistics"},
	procedures.KindExpiry:         {Text: "Old snapshots", Action: actionExpire},
}

func judge(t service.TableHealth) verdict {
	h := t.Health
	switch {
	case h == nil:
		return verdict{Text: "Cannot be read", Why: t.Problem, Tone: "bad", badness: math.MaxFloat64}
	case t.Problem != "":
		return verdict{
			Text:    "Maintenance held up",
			Why:     t.Problem,
			Tone:    "bad",
			Action:  actionResume,
			badness: math.MaxFloat64,
		}
	case len(h.Due) > 0:
		v := dueVerdicts[h.Due[0].Kind]
		if h.Due[0].Kind == procedures.KindExpiry && h.Expiring == 0 {
			v = verdict{Text: "Old metadata"}
		}
		v.Why = h.Due[0].Reason
		v.Tone = "warn"
		for _, due := range h.Due {
			v.badness += due.Weight
		}
		return v
	case h.Waiting != "":
		return verdict{Text: "Waiting for an audit", Why: h.Waiting, Tone: "quiet"}
	case h.DataFiles == 0:
		return verdict{Text: "Empty", Why: "it has no data files", Tone: "quiet", badness: -1}
	}
	return verdict{Text: "Healthy", Why: "no trigger is passed, so nothing needs doing", Tone: "good"}
}
