package plan

import (
	"errors"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// Thresholds say how much may pile up before a tier acts. A threshold of 0 makes its
// tier act wherever it gains anything, as a statement asks.
type Thresholds struct {
	Sizes
	// FileCount is how many small files of a similar size a partition may have.
	FileCount int64
	// DeleteRatio is the share of a data file's bytes or rows that its delete files may reach.
	DeleteRatio float64
	// DeleteFileCount is how many delete files a data file may have.
	DeleteFileCount int64
}

// ParseThresholds reads the service's thresholds from a table's properties.
// A policy's target size, if above 0, takes the place of the table's.
func ParseThresholds(props map[string]string, policyTarget int64) (Thresholds, error) {
	sizes, sizesErr := ParseSizes(props, policyTarget)
	deleteFiles, deleteFilesErr := setting.Int(props, DeleteFileCount, DefaultCount, 1)
	files, filesErr := setting.Int(props, FileCount, DefaultCount, 1)
	ratio, ratioErr := ParseRatio(props, DeleteFileRatio)
	t := Thresholds{Sizes: sizes, FileCount: files, DeleteRatio: ratio, DeleteFileCount: deleteFiles}
	return t, errors.Join(sizesErr, deleteFilesErr, filesErr, ratioErr)
}

// ParseRatio reads the property DeleteFileRatio, under the given name.
func ParseRatio(props map[string]string, key string) (float64, error) {
	ratio, err := setting.Ratio(props, key, DefaultRatio)
	if err != nil || ratio == 1 {
		return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; it must lie strictly between 0 and 1", key, props[key])
	}
	return ratio, nil
}

// counted reports whether files must pile up to a count, as they must for the service.
func (t Thresholds) counted() bool { return t.FileCount > 0 || t.DeleteFileCount > 0 }

// Label marks the outputs of the service's full compaction, so that it never merges just those again.
func (t Thresholds) Label() string { return "auto" + mark(strconv.FormatInt(t.Target, 10)) }

// Sizes say which files a full compaction merges, and into what.
type Sizes struct {
	Target int64
	// TargetBy is the setting that gave Target.
	TargetBy string
	// Small is the size of the largest data file that counts as small.
	Small int64
	// SmallBy is the setting that would raise Small.
	SmallBy string
}

// ParseSizes reads the sizes from a table's properties. A policy's target, if
// above 0, takes the place of the table's.
func ParseSizes(props map[string]string, policyTarget int64) (Sizes, error) {
	target, err := targetSize(props)
	if err != nil {
		return Sizes{}, err
	}
	targetBy := table.WriteTargetFileSizeBytesKey
	_, targetIsSet := props[targetBy]
	if policyTarget > 0 {
		target = policyTarget
		targetBy = "the policy's target_size_mb"
		targetIsSet = true
	}

	// A file at 75% of the target is never small.
	s := Sizes{Target: target, TargetBy: targetBy, Small: target - target/4 - 1, SmallBy: targetBy}
	limit := int64(DefaultSmallBytes)
	if targetIsSet {
		limit = s.Small
	}
	limit, err = setting.Int(props, SmallFileBytes, limit, 1)
	if err != nil {
		return Sizes{}, err
	}
	if limit < s.Small {
		s.Small = limit
		s.SmallBy = SmallFileBytes
	}
	return s, nil
}

// IsSmall reports whether a full compaction would merge a data file.
func (s Sizes) IsSmall(f *storage.File) bool { return f.Obstacle == "" && f.Size <= s.Small }

func targetSize(props map[string]string) (int64, error) {
	return setting.Int(props, table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault, 1)
}
