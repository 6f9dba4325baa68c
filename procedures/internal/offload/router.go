package offload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A router looks for the call that takes the most of a job.
type router struct {
	Job
	speller
	scan
	// candidates are the groups that Spark might take. They share an action.
	candidates []plan.Group
	// needed has the partitions whose work only Spark can do.
	needed map[storage.Partition]bool
	// whyNot says what has kept a partition out of a call, where that was not Spark's choice of files.
	whyNot map[storage.Partition]error
}

// newRouter returns a router for the groups that have the given indexes.
func (j Job) newRouter(candidates []int) (*router, error) {
	selected, err := newScan(j.Snapshot, j.Selection.Where, j.Gone)
	if err != nil {
		return nil, err
	}
	r := &router{
		Job:     j,
		speller: newSpeller(j.Catalog, j.Table),
		scan:    selected,
		needed:  j.neededPartitions(),
		whyNot:  map[storage.Partition]error{},
	}
	for _, i := range candidates {
		r.candidates = append(r.candidates, j.Groups[i])
	}
	return r, nil
}

// inexpressible turns a speller's error into a reason why work stays on this machine.
func inexpressible(err error) error { return fmt.Errorf("its procedure cannot take %w", err) }

// bestCall returns the call that is best by compareCalls, or nil if no partition fits one.
// An error is a reason why Spark can take no partition at all.
func (r *router) bestCall() (*Call, error) {
	err := r.obstacle()
	if err != nil {
		return nil, err
	}
	if !r.candidates[0].RewritesData() {
		return r.deletesCall()
	}
	where := always
	if r.Selection.Where != nil {
		where, err = r.condition(r.Selection.Where)
		if err != nil {
			return nil, inexpressible(err)
		}
	}
	order := ""
	if r.candidates[0].Action == plan.Rewrite {
		order, err = r.order(r.Write.Order)
		if err != nil {
			return nil, inexpressible(err)
		}
	}

	var calls []*Call
	if r.handsOverWhole() {
		calls = append(calls, r.wholeCall(where))
	} else {
		for _, options := range r.attempts(r.candidates, r.dataFiles) {
			if call := r.fit(options, where); call != nil {
				calls = append(calls, call)
			}
		}
	}
	if len(calls) == 0 {
		return nil, nil
	}
	best := slices.MaxFunc(calls, r.compareCalls)
	best.SQL = r.statement(best, order)
	return best, nil
}

// compareCalls prefers the call that takes more of what needs Spark, then less that
// was not planned, and then more in all.
func (r *router) compareCalls(a, b *Call) int {
	anyGroup := func(plan.Group) bool { return true }
	return cmp.Or(
		cmp.Compare(r.bytesTaken(a, NeedsSpark), r.bytesTaken(b, NeedsSpark)),
		cmp.Compare(b.Extra.Bytes, a.Extra.Bytes),
		cmp.Compare(r.bytesTaken(a, anyGroup), r.bytesTaken(b, anyGroup)),
	)
}

func (r *router) bytesTaken(call *Call, counts func(plan.Group) bool) int64 {
	var bytes int64
	for _, g := range r.candidates {
		if call.Takes(g) && counts(g) {
			bytes += g.Bytes()
		}
	}
	return bytes
}

// newCall returns a call that takes no partition yet.
func (r *router) newCall(where condition) *Call {
	return &Call{
		catalog:    r.Catalog,
		partitions: map[storage.Partition]bool{},
		where:      where,
		planned:    r.Table,
		snapshot:   r.Snapshot,
	}
}

// fit returns the call that takes the partitions where the options pick what was planned
// and nothing else, or nil. It notes in whyNot what else keeps a partition out.
func (r *router) fit(options plan.Options, where condition) *Call {
	call := r.newCall(where)
	call.options = options

	// If Spark could pick files elsewhere, the filter has to name the partitions.
	exact, extra, picksElsewhere := r.compare(options)
	mustName := picksElsewhere || len(r.Selection.Partition) > 0 || r.Snapshot.Coverage != storage.AllFiles
	var conditions []condition
	for _, dataFile := range exact {
		c, err := r.partition(r.Table.Metadata().PartitionSpec(), dataFile.PartitionValues())
		if err != nil && mustName {
			r.whyNot[dataFile.Partition] = inexpressible(err)
			continue
		}
		call.partitions[dataFile.Partition] = true
		call.Extra = call.Extra.Plus(extra[dataFile.Partition])
		conditions = append(conditions, c)
	}
	if len(conditions) == 0 {
		return nil
	}
	if mustName {
		call.where = where.and(balanced(conditions, condition.or))
	}

	if err := r.checkOlderSpecs(call); err != nil {
		for partition := range call.partitions {
			r.whyNot[partition] = err
		}
		return nil
	}
	return call
}

// compare returns one data file of each partition where the options pick exactly what
// was planned, and reports whether they may pick anything elsewhere. In a partition that
// needs Spark they may pick more, which extra counts.
func (r *router) compare(
	options plan.Options,
) (exact []*storage.File, extra map[storage.Partition]storage.Tally, picksElsewhere bool) {
	extra = map[storage.Partition]storage.Tally{}
	planned := map[storage.Partition][]*storage.File{}
	groups := map[storage.Partition]int{}
	for _, g := range r.candidates {
		partition := g.DataFiles[0].Partition
		planned[partition] = append(planned[partition], g.DataFiles...)
		groups[partition]++
	}

	partitions := map[storage.Partition][]*storage.File{}
	for _, f := range r.dataFiles {
		if r.hasOlderSpec(f) {
			picksElsewhere = true
		} else {
			partitions[f.Partition] = append(partitions[f.Partition], f)
		}
	}

	for partition, files := range partitions {
		picks := options.SparkPicks(files, r.countDeletes)
		if len(picks) == 0 {
			continue
		}
		fits := sameFiles(picks, planned[partition]) && r.keepsMeaning(options, picks, groups[partition])
		if r.needed[partition] {
			fits = r.serves(options, picks, planned[partition])
		}
		if !fits {
			picksElsewhere = true
			continue
		}
		exact = append(exact, picks[0])
		for _, f := range without(picks, planned[partition]) {
			extra[partition] = extra[partition].Plus(storage.Tally{Files: 1, Bytes: f.Size})
		}
	}
	slices.SortFunc(exact, func(a, b *storage.File) int { return cmp.Compare(a.Partition.Name, b.Partition.Name) })
	return exact, extra, picksElsewhere
}

// keepsMeaning reports whether Spark, having picked the right files of a partition, also does with
// them what was planned. That is in doubt only for a full compaction, of which the partition has
// the given number of groups.
func (r *router) keepsMeaning(options plan.Options, picks []*storage.File, groups int) bool {
	if !r.isFull() {
		return true
	}
	// Only optimize merges files so large, and Spark's least size must be below its target.
	if options.Min >= r.candidates[0].TargetSize {
		return false
	}
	// Spark would mix the size classes that the groups keep apart.
	if groups != 1 {
		return false
	}
	// Unless it sorts, Spark may not cut a file to fill an output. Two neighbours must then fit into one.
	return len(r.Write.Order.Fields) > 0 || neighboursFit(picks, options.Target)
}

func (r *router) isFull() bool { return r.Options == nil && r.candidates[0].Action == plan.Rewrite }

// neighboursFit reports whether any two files that follow each other fit into one of some size.
func neighboursFit(files []*storage.File, size int64) bool {
	for i := 1; i < len(files); i++ {
		if files[i-1].Size+files[i].Size <= size {
			return true
		}
	}
	return false
}

// checkOlderSpecs returns an error if the call would also pick data files of older partition specs.
// It foresees which of those are left once this machine has done its part.
func (r *router) checkOlderSpecs(call *Call) error {
	matching, err := newScan(r.Snapshot, call.where.expr, r.Gone)
	if err != nil {
		return err
	}
	older := slices.DeleteFunc(matching.dataFiles, func(f *storage.File) bool { return !r.hasOlderSpec(f) })

	left := plan.SetOf(older)
	isLeft := func(f *storage.File) bool { return left[f] }
	var outputs []*storage.File
	for _, g := range r.Groups {
		if !g.RewritesData() || !slices.ContainsFunc(g.DataFiles, isLeft) {
			continue
		}
		for _, dataFile := range g.DataFiles {
			delete(left, dataFile)
		}
		// A tier's outputs stay under the spec of their inputs.
		if r.Options == nil {
			outputs = append(outputs, expectedOutputs(g)...)
		}
	}

	untouched := slices.DeleteFunc(older, func(f *storage.File) bool { return !left[f] })
	if len(call.options.SparkPicks(append(untouched, outputs...), r.countDeletes)) > 0 {
		return errTakesOld
	}
	return nil
}

// expectedOutputs returns stand-ins for the data files that a group will write.
// They are in no real partition, so that no delete file applies to them.
func expectedOutputs(g plan.Group) []*storage.File {
	output := &storage.File{
		Size:      g.Bytes() / int64(max(g.Outputs, 1)),
		Partition: storage.Partition{Spec: -1},
	}
	return slices.Repeat([]*storage.File{output}, g.Outputs)
}
