package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/storage"
)

// Count spells a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Bytes spells a size.
func Bytes(n int64) string { return humanize.IBytes(uint64(n)) }

// Percent spells a ratio.
func Percent(ratio float64) string { return humanize.Ftoa(100*ratio) + "%" }

// Name names a partition for people.
func Name(p storage.Partition) string { return cmp.Or(p.Name, "(unpartitioned)") }

// Why returns the group's reason in full.
func (g Outline) Why() string { return Summarize([]Outline{g}) }

// Summarize joins the few most frequent reasons of some groups. Where a reason
// counts files, it adds up those of all the groups that have it.
func Summarize(groups []Outline) string {
	const most = 3
	type reason struct{ counts, text string }
	byReason := map[reason][]Outline{}
	for _, g := range groups {
		r := reason{g.Counts, g.Reason}
		byReason[r] = append(byReason[r], g)
	}
	reasons := slices.SortedFunc(maps.Keys(byReason), func(a, b reason) int {
		return cmp.Or(
			cmp.Compare(len(byReason[b]), len(byReason[a])),
			cmp.Compare(a.text, b.text),
			cmp.Compare(a.counts, b.counts),
		)
	})

	var parts []string
	for _, r := range reasons[:min(most, len(reasons))] {
		parts = append(parts, countFiles(byReason[r], r.counts)+r.text)
	}
	return strings.Join(parts, ". Elsewhere, ")
}

// countFiles returns words such as "30 small files in 2 partitions", or none without a noun.
func countFiles(groups []Outline, noun string) string {
	if noun == "" {
		return ""
	}
	files := 0
	partitions := map[string]bool{}
	for _, g := range groups {
		files += cmp.Or(g.DataFiles, g.DeleteFiles)
		partitions[g.Partition] = true
	}
	if len(partitions) == 1 {
		return Count(files, noun)
	}
	return Count(files, noun) + " in " + Count(len(partitions), "partition")
}

// Time spells a time for a message.
func Time(t time.Time) string { return t.Format("2006-01-02 15:04:05.999 -07:00") }
