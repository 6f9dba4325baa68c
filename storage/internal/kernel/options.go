package kernel

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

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
	// recompress says that the level is too high to assume that inputs have it.
	recompress bool

	groupBytes, pageBytes, pageRows, dictionaryBytes limit
	// pageVersion is empty unless the table asks for one.
	pageVersion string

	// These are by column name.
	blooms                     map[string]*column.Bloom
	noStatistics, noDictionary map[string]bool

	metrics metricsModes
}

// A limit is a size property. Only one that the table sets binds the pages that
// are copied from inputs, since other writers have other defaults.
type limit struct {
	n   int
	set bool
}

// admits leaves room for writers that check a limit only now and then.
func (l limit) admits(n int) bool { return !l.set || n <= l.n+l.n/4 }

// DataOptions reads write.parquet.* and write.metadata.metrics.* for data
// files of the schema. sorted lists the source ids of the table's sort order.
func DataOptions(props iceberg.Properties, schema *iceberg.Schema, sorted []int) (Options, error) {
	p := properties{all: props, prefixes: []string{dataPrefix}}
	o := p.encoding()
	o.blooms = p.blooms()
	o.noStatistics = p.columns("stats-enabled", "false")
	o.noDictionary = p.columns("dict-encoding-enabled", "false")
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
		Compressor: o.compressor,
		PageBytes:  o.pageBytes.n,
		PageRows:   o.pageRows.n,
		V2:         o.pageVersion == "v2",
		Statistics: !o.noStatistics[leaf.Name] && hasOneOrder(leaf),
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
	// prefixes are tried in turn by key.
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

func (p *properties) reject(key, valid string) {
	p.err = cmp.Or(p.err, fault.Errorf(fault.ErrInvalid, "table property %s is %q, but must be %s", key, p.all[key], valid))
}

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

// columns returns those for which a boolean setting has the given value.
func (p *properties) columns(setting, value string) map[string]bool {
	prefix := dataPrefix + setting + ".column."
	names := map[string]bool{}
	for _, name := range p.suffixes(prefix) {
		names[name] = p.choice(prefix+name, "true", "false") == value
	}
	return names
}

// codecs gives each codec's lowest, default and highest level, if it has any.
var codecs = map[string]struct {
	id               format.CompressionCodec
	lo, standard, hi int
}{
	"uncompressed": {id: format.Uncompressed},
	"snappy":       {id: format.Snappy},
	"lz4_raw":      {id: format.Lz4Raw},
	"gzip":         {format.Gzip, 0, 6, 9},
	"brotli":       {format.Brotli, 0, 1, 11},
	"zstd":         {format.Zstd, -7, 3, 22},
}

func (p *properties) encoding() Options {
	size := func(name string, fallback int) limit { return p.integer(p.key(name), fallback, 1, math.MaxInt32) }
	o := Options{
		groupBytes:      size("row-group-size-bytes", 128<<20),
		pageBytes:       size("page-size-bytes", 1<<20),
		pageRows:        size("page-row-limit", 20_000),
		dictionaryBytes: size("dict-size-bytes", 2<<20),
		pageVersion:     p.choice(p.key("page-version"), "v1", "v2"),
	}
	// Java gives new tables the property, as zstd, and reads its absence as gzip.
	c := codecs[cmp.Or(p.choice(p.key("compression-codec"), slices.Sorted(maps.Keys(codecs))...), "gzip")]
	var level limit
	if c.hi > 0 {
		level = p.integer(p.key("compression-level"), c.standard, c.lo, c.hi)
	}
	o.compressor = codec.New(c.id, level.n)
	o.recompress = level.n > c.standard
	return o
}

func (p *properties) blooms() map[string]*column.Bloom {
	const fppPrefix, ndvPrefix = dataPrefix + "bloom-filter-fpp.column.", dataPrefix + "bloom-filter-ndv.column."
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
