package definition

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// checkJavaProperty refuses a value that Java's Iceberg library would fail on.
func checkJavaProperty(m table.Metadata, key, value string) error {
	if column, ok := strings.CutPrefix(key, metricsColumnPrefix); ok {
		if _, exists := m.CurrentSchema().FindFieldByName(column); !exists {
			return fault.Errorf(fault.ErrInvalid,
				"the property %s names no column of the table; letter case counts", key)
		}
	}
	if number, ok := javaNumbers[key]; ok {
		n, err := strconv.ParseInt(value, 10, number.bits)
		if err != nil || n < number.least {
			return fault.Errorf(fault.ErrInvalid,
				"%s is %q; it must be a whole number of %d bits, %d or more", key, value, number.bits, number.least)
		}
	}
	if choices, ok := javaChoices[key]; ok && !slices.Contains(choices, strings.ToLower(value)) {
		return fault.Errorf(fault.ErrInvalid, "%s is %q; it must be one of %s", key, value, strings.Join(choices, ", "))
	}

	switch key {
	case table.DefaultNameMappingKey:
		var mapping []iceberg.MappedField
		if err := json.Unmarshal([]byte(value), &mapping); err != nil || mapping == nil {
			return fault.Errorf(fault.ErrInvalid,
				`%s is not a name mapping; write a JSON array such as [{"field-id": 1, "names": ["id"]}]`, key)
		}
	case catalog.EncryptionKeyID, "encryption.data-key-length":
		if m.Version() < 3 {
			return fault.Errorf(fault.ErrInvalid, "the property %s needs format-version 3", key)
		}
	}
	return nil
}

// javaNumbers are the properties that Java parses as an int or a long on the way to a read or a commit.
var javaNumbers = map[string]struct {
	bits  int
	least int64
}{
	"commit.retry.num-retries":                            {32, 0},
	"commit.retry.min-wait-ms":                            {32, 0},
	"commit.retry.max-wait-ms":                            {32, 0},
	"commit.retry.total-timeout-ms":                       {32, 0},
	"commit.status-check.num-retries":                     {32, 0},
	"commit.status-check.min-wait-ms":                     {64, 0},
	"commit.status-check.max-wait-ms":                     {64, 0},
	"commit.status-check.total-timeout-ms":                {64, 0},
	"commit.manifest.min-count-to-merge":                  {32, 0},
	"commit.manifest.target-size-bytes":                   {64, 1},
	"read.split.target-size":                              {64, 1},
	"read.split.metadata-target-size":                     {64, 1},
	"read.split.planning-lookback":                        {32, 1},
	"read.split.open-file-cost":                           {64, 0},
	"read.parquet.vectorization.batch-size":               {32, 1},
	"read.orc.vectorization.batch-size":                   {32, 1},
	"write.target-file-size-bytes":                        {64, 1},
	"write.delete.target-file-size-bytes":                 {64, 1},
	"write.metadata.previous-versions-max":                {32, 0},
	"write.metadata.metrics.max-inferred-column-defaults": {32, 0},
	"write.summary.partition-limit":                       {32, 0},
}

var (
	// Java takes any other word for false, which is seldom what was meant.
	booleans          = []string{"true", "false"}
	fileFormats       = []string{"parquet", "avro", "orc"}
	distributionModes = []string{"none", "hash", "range"}
	rowChangeModes    = []string{"copy-on-write", "merge-on-read"}
	isolationLevels   = []string{"serializable", "snapshot"}
	planningModes     = []string{"auto", "local", "distributed"}
)

// javaChoices are the properties that Java parses as one of a few words.
var javaChoices = map[string][]string{
	"gc.enabled":                             booleans,
	"commit.manifest-merge.enabled":          booleans,
	"write.object-storage.enabled":           booleans,
	"write.object-storage.partitioned-paths": booleans,

	"read.data-planning-mode":        planningModes,
	"read.delete-planning-mode":      planningModes,
	"write.format.default":           fileFormats,
	"write.delete.format.default":    fileFormats,
	"write.delete.granularity":       {"file", "partition"},
	"write.distribution-mode":        distributionModes,
	"write.delete.distribution-mode": distributionModes,
	"write.update.distribution-mode": distributionModes,
	"write.merge.distribution-mode":  distributionModes,
	"write.delete.mode":              rowChangeModes,
	"write.update.mode":              rowChangeModes,
	"write.merge.mode":               rowChangeModes,
	"write.delete.isolation-level":   isolationLevels,
	"write.update.isolation-level":   isolationLevels,
	"write.merge.isolation-level":    isolationLevels,
}
