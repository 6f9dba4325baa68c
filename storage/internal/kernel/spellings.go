package kernel

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dustin/go-humanize"
)

// Each engine stores table properties in its own words, and Java reads some more loosely than its manual says. Such a
// table must still be maintained. But Sinter stores only the standard words, on which no engine fails.

// CheckProperty refuses to store a property that steers Parquet files, unless its value has the standard form.
func CheckProperty(props iceberg.Properties, key string, schema *iceberg.Schema) error {
	if !steersFiles(key) {
		return nil
	}
	exact := Respelled(props)
	exact[key] = props[key]
	_, dataErr := DataOptions(exact, schema, nil)
	_, deleteErr := DeleteOptions(exact)
	return cmp.Or(dataErr, deleteErr)
}

func steersFiles(key string) bool {
	prefixes := []string{dataPrefix, deletePrefix, metricsPrefix}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Respelled returns the properties that steer Parquet files, in their standard form as far as their meaning is clear.
// It leaves out those that mean the default. DataOptions and DeleteOptions take only that form.
func Respelled(props iceberg.Properties) iceberg.Properties {
	standard := iceberg.Properties{}
	for key, value := range props {
		value = strings.TrimSpace(value)
		if value == "" || !steersFiles(key) {
			continue
		}
		if value = respell(key, value); value != "" {
			standard[key] = value
		}
	}

	// Delete files come first, since they may inherit the level that is about to be fitted to another codec.
	fitLevel(standard, deletePrefix)
	fitLevel(standard, dataPrefix)
	return standard
}

// synonyms has the standard word for others, by the last part of a key.
var synonyms = map[string]map[string]string{
	"compression-codec": {
		"none": "uncompressed", "zstandard": "zstd", "gz": "gzip",
		"lz4raw": "lz4_raw", "lz4-raw": "lz4_raw", "lz4_hadoop": "lz4", "lz4hadoop": "lz4",
	},
	// Java hands the level of gzip to Hadoop, which takes it by name.
	"compression-level": {
		"no_compression": "0", "best_speed": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6",
		"seven": "7", "eight": "8", "best_compression": "9", "default_compression": "",
	},
	"page-version": {"parquet_1_0": "v1", "parquet_2_0": "v2", "1": "v1", "2": "v2", "1.0": "v1", "2.0": "v2"},
}

// respell returns the standard form of one value, or "" for the default.
func respell(key, value string) string {
	if strings.HasPrefix(key, metricsPrefix) {
		return respellMetrics(key, value)
	}
	name := strings.TrimPrefix(strings.TrimPrefix(key, dataPrefix), deletePrefix)
	if word, known := synonyms[name][strings.ToLower(value)]; known {
		return word
	}

	setting, _, _ := strings.Cut(name, ".")
	switch {
	case strings.HasSuffix(setting, "-enabled"):
		return strconv.FormatBool(strings.EqualFold(value, "true")) // Java takes any other word for false.
	case strings.HasSuffix(setting, "-bytes"), setting == "page-row-limit":
		// Engines in other languages take a unit, and sizes beyond what a Parquet page can have.
		if n, err := humanize.ParseBytes(value); err == nil {
			return strconv.FormatUint(min(n, math.MaxInt32), 10)
		}
	}
	return value
}

// respellMetrics is respell for write.metadata.metrics.*, where Java takes what makes no sense for the default.
func respellMetrics(key, value string) string {
	if key == inferredColumnsKey {
		if n, err := strconv.Atoi(value); err == nil && n < 0 {
			return ""
		}
		return value
	}

	_, valid := parseMetricsMode(value)
	switch {
	case valid:
		return value
	case key == defaultMetricsKey:
		return "truncate(" + strconv.Itoa(int(defaultMetrics)) + ")"
	}
	return ""
}

// fitLevel moves the compression level of data files or delete files into the range of their codec. A level often
// outlives a change of codec, and some engines store -1 for the codec's default.
func fitLevel(props iceberg.Properties, prefix string) {
	p := properties{all: props, prefixes: []string{prefix, dataPrefix}}
	c := p.codec()
	level, err := strconv.Atoi(props[p.key("compression-level")])
	if err != nil {
		return // It is absent, or is refused when it is read.
	}
	if level < 0 && c.lowest >= 0 {
		level = c.standard
	}
	props[prefix+"compression-level"] = strconv.Itoa(min(max(level, c.lowest), c.highest))
}
