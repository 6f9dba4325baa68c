package kernel

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	dataPrefix   = "write.parquet."
	deletePrefix = "write.delete.parquet."
)

// Options say how files are encoded and which metrics they get. They come from
// DataOptions or DeleteOptions.
type Options struct {
	compressor codec.Compressor
	// recompress says that the table asks for a higher level than its inputs can be assumed to have. No page is
	// copied then.
	recompress bool

	groupBytes      limit
	pageBytes       limit
	pageRows        limit
	dictionaryBytes limit
	// pageVersion is empty unless the table asks for one.
	pageVersion string
	// shred is "true" or "false" if the table says whether variants are to be shredded.
	shred string

	// These are by column name.
	blooms       map[string]*column.Bloom
	noStatistics map[string]bool
	noDictionary map[string]bool

	metrics metricsModes

	// lastLayout is that of the last schema that these options, or a copy of them, have written.
	lastLayout *atomic.Pointer[layout.Layout]
}

// A limit is the value of a size property. Pages that are copied from inputs must keep to it only if the table sets
// it, since other writers have other defaults.
type limit struct {
	n   int
	set bool
}

// admits reports whether a page of size n may be copied. It allows a quarter more than the limit, because some
// writers check theirs only now and then.
func (l limit) admits(n int) bool { return !l.set || n <= l.n+l.n/4 }

// DataOptions reads write.parquet.* and write.metadata.metrics.* for data
// files of the schema. sorted lists the source ids of the table's sort order.
func DataOptions(props iceberg.Properties, schema *iceberg.Schema, sorted []int) (Options, error) {
	p := properties{all: props, prefixes: []string{dataPrefix}}
	o := p.encoding()
	o.blooms = p.blooms()
	o.noStatistics = p.columns("stats-enabled", "false")
	o.noDictionary = p.columns("dict-encoding-enabled", "false")
	o.shred = strings.ToLower(props[dataPrefix+"shred-variants"])
	o.metrics = p.metricsModes(schema, sorted)
	return o, p.err
}

// DeleteOptions reads write.delete.parquet.*, falling back on write.parquet.*,
// for delete files. All their columns get full, untruncated metrics.
func DeleteOptions(props iceberg.Properties) (Options, error) {
	p := properties{all: props, prefixes: []string{deletePrefix, dataPrefix}}
	o := p.encoding()
	o.metrics.fallback = fullMetrics
	return o, p.err
}

// settings returns how a column is encoded.
func (o *Options) settings(leaf *layout.Leaf) column.Settings {
	s := column.Settings{
		Compressor:  o.compressor,
		PageBytes:   o.pageBytes.n,
		PageRows:    o.pageRows.n,
		V2:          o.pageVersion == "v2",
		Statistics:  !o.noStatistics[leaf.Name] && hasOneOrder(leaf),
		BoundLength: int(o.metrics.of(leaf.Owner().Field.ID)),
	}
	if !o.noDictionary[leaf.Name] {
		s.DictionaryBytes = o.dictionaryBytes.n
	}
	if leaf.Type.Physical != format.Boolean {
		s.Bloom = o.blooms[leaf.Name]
	}
	return s
}

// properties reads table properties, and keeps the first error.
type properties struct {
	all iceberg.Properties
	// prefixes are those under which a setting is looked for, in order.
	prefixes []string
	err      error
}

// key returns the full key under which a Parquet setting is looked up.
func (p *properties) key(name string) string {
	for _, prefix := range p.prefixes {
		if _, ok := p.all[prefix+name]; ok {
			return prefix + name
		}
	}
	return dataPrefix + name
}

// reject records that a property's value is not what valid describes.
func (p *properties) reject(key, valid string) {
	if p.err == nil {
		p.err = fault.Errorf(fault.ErrInvalid, "table property %s is %q, but must be %s", key, p.all[key], valid)
	}
}

// integer returns a value from lo to hi, or fallback if there is no valid one.
func (p *properties) integer(key string, fallback, lo, hi int) limit {
	s, ok := p.all[key]
	if !ok {
		return limit{n: fallback}
	}
	n, err := strconv.Atoi(s)
	if err != nil || n < lo || n > hi {
		p.reject(key, fmt.Sprintf("a whole number from %d to %d", lo, hi))
		return limit{n: fallback}
	}
	return limit{n: n, set: true}
}

// choice returns a value in lower case, or "" if there is no valid one.
func (p *properties) choice(key string, valid ...string) string {
	s, ok := p.all[key]
	s = strings.ToLower(s)
	if ok && !slices.Contains(valid, s) {
		p.reject(key, "one of "+strings.Join(valid, ", "))
		return ""
	}
	return s
}

// suffixes returns what follows prefix in the keys that begin with it.
func (p *properties) suffixes(prefix string) []string {
	var names []string
	for key := range p.all {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// columns reports, for each column that has a boolean setting of its own, whether that has the given value.
func (p *properties) columns(setting, value string) map[string]bool {
	prefix := dataPrefix + setting + ".column."
	names := map[string]bool{}
	for _, name := range p.suffixes(prefix) {
		names[name] = p.choice(prefix+name, "true", "false") == value
	}
	return names
}

// A codecLevels is a codec with its lowest, default and highest level, which are all 0 if it has none.
type codecLevels struct {
	id       format.CompressionCodec
	lowest   int
	standard int
	highest  int
}

// codecs has the codecs that Sinter writes, by their names in compression-codec.
var codecs = map[string]codecLevels{
	"uncompressed": {id: format.Uncompressed},
	"snappy":       {id: format.Snappy},
	"lz4_raw":      {id: format.Lz4Raw},
	"gzip":         {id: format.Gzip, lowest: 0, standard: 6, highest: 9},
	"brotli":       {id: format.Brotli, lowest: 0, standard: 1, highest: 11},
	"zstd":         {id: format.Zstd, lowest: -7, standard: 3, highest: 22},
}

// size returns a Parquet setting that must be positive.
func (p *properties) size(name string, fallback int) limit {
	return p.integer(p.key(name), fallback, 1, math.MaxInt32)
}

func (p *properties) codec() codecLevels {
	names := append(slices.Sorted(maps.Keys(codecs)), "lz4")
	name := p.choice(p.key("compression-codec"), names...)
	switch name {
	case "":
		name = "gzip" // Java sets the property to zstd in new tables, but reads its absence as gzip.
	case "lz4":
		name = "lz4_raw" // Parquet has deprecated the older codec, on whose framing readers disagree.
	}
	return codecs[name]
}

// encoding returns the options that data files and delete files both have.
func (p *properties) encoding() Options {
	o := Options{
		groupBytes:      p.size("row-group-size-bytes", 128<<20),
		pageBytes:       p.size("page-size-bytes", 1<<20),
		pageRows:        p.size("page-row-limit", 20_000),
		dictionaryBytes: p.size("dict-size-bytes", 2<<20),
		pageVersion:     p.choice(p.key("page-version"), "v1", "v2"),
		lastLayout:      new(atomic.Pointer[layout.Layout]),
	}

	c := p.codec()
	level := 0
	if c.highest > 0 {
		level = p.integer(p.key("compression-level"), c.standard, c.lowest, c.highest).n
	}
	o.compressor = codec.New(c.id, level)
	o.recompress = level > c.standard
	return o
}

// blooms returns the settings of the columns that get bloom filters, by name.
func (p *properties) blooms() map[string]*column.Bloom {
	const (
		fppPrefix = dataPrefix + "bloom-filter-fpp.column."
		ndvPrefix = dataPrefix + "bloom-filter-ndv.column."
	)
	maxBytes := p.integer(dataPrefix+"bloom-filter-max-bytes", 1<<20, 1, math.MaxInt32).n

	blooms := map[string]*column.Bloom{}
	for name, enabled := range p.columns("bloom-filter-enabled", "true") {
		if enabled {
			blooms[name] = &column.Bloom{
				FPP:      p.probability(fppPrefix+name, 0.01),
				Distinct: int64(p.integer(ndvPrefix+name, 0, 1, math.MaxInt).n),
				MaxBytes: maxBytes,
			}
		}
	}
	return blooms
}

func (p *properties) probability(key string, fallback float64) float64 {
	s, ok := p.all[key]
	if !ok {
		return fallback
	}
	if f, err := strconv.ParseFloat(s, 64); err == nil && f > 0 && f < 1 {
		return f
	}
	p.reject(key, "a number between 0 and 1")
	return fallback
}
