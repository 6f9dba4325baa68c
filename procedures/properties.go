package procedures

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures/internal/plan"
)

const (
	minorTrigger   = "sinter.compaction.minor.delta-count"
	majorTrigger   = plan.DeltaRatio
	fullTrigger    = "sinter.compaction.full.file-count"
	verifyProperty = "sinter.compaction.verify"
	trashDays      = "sinter.cleanup.trash-days"
)

// wantsChecksum reads how a rewrite is to be verified.
func wantsChecksum(settings map[string]string, key string) (bool, error) {
	mode, err := setting.Choice(settings, key, "count", "count", "checksum")
	return mode == "checksum", err
}

// properties has a check for each table property that Sinter defines.
var properties = map[string]func(props map[string]string, key string) error{
	minorTrigger:        checkCount,
	majorTrigger:        checkRatio,
	fullTrigger:         checkCount,
	plan.SmallFileBytes: checkCount,
	trashDays:           checkCount,
	verifyProperty: func(props map[string]string, key string) error {
		_, err := wantsChecksum(props, key)
		return err
	},
}

func checkCount(props map[string]string, key string) error {
	_, err := setting.Int(props, key, 1, 1)
	return err
}

func checkRatio(props map[string]string, _ string) error {
	_, err := plan.MajorRatio(props)
	return err
}

// CheckProperties rejects table properties that maintenance reads and that are
// out of range, and unknown ones under "sinter.". It warns of any that nothing reads.
func CheckProperties(props map[string]string) (warnings []string, _ error) {
	_, err := plan.ParseRetention(props)
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if check, known := properties[key]; known {
			err = errors.Join(err, check(props, key))
		} else if strings.HasPrefix(strings.ToLower(key), "sinter.") {
			names := slices.Sorted(maps.Keys(properties))
			return nil, fault.Errorf(fault.ErrInvalid, "there is no table property %q%s; Sinter's are %s", key, suggest.Nearest(key, names), strings.Join(names, ", "))
		}
		if key == minorTrigger || key == fullTrigger {
			warnings = append(warnings, key+" is stored, but has no effect: it is a trigger for a scheduler, and a statement does all the work that there is")
		}
	}
	return warnings, err
}
