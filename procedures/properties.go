package procedures

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Setting is a table property that a table can also inherit, through Policy.Defaults.
type Setting struct {
	Name    string
	Alias   string // ArgoDB's name for it, if any
	Default string
}

// Inherited returns what can be set for a table, for its database, or globally.
func Inherited() []Setting {
	return []Setting{
		{
			Name:    plan.DeleteFileCount,
			Alias:   "holodesk.minorcompaction.delta.filenum.threshold",
			Default: strconv.Itoa(plan.DefaultCount),
		},
		{
			Name:    plan.DeleteFileRatio,
			Alias:   "holodesk.majorcompaction.delta.filesize.ratio",
			Default: strconv.FormatFloat(plan.DefaultRatio, 'g', -1, 64),
		},
		{
			Name:    plan.FileCount,
			Alias:   "holodesk.fullcompaction.filenum.threshold",
			Default: strconv.Itoa(plan.DefaultCount),
		},
		{
			Name:    plan.SmallFileBytes,
			Alias:   "holodesk.fullcompaction.filesize.threshold",
			Default: strconv.Itoa(plan.DefaultSmallBytes),
		},
		{Name: plan.Window},
		{Name: plan.SparkAbove, Default: strconv.FormatInt(plan.DefaultSparkAbove, 10)},
		{Name: plan.MaxRate, Default: "0"},
		{Name: plan.ConvertToParquet, Default: "false"},
	}
}

// ownName returns Sinter's name for a property.
func ownName(key string) string {
	for _, s := range Inherited() {
		if s.Alias != "" && key == s.Alias {
			return s.Name
		}
	}
	return key
}

// Canonical returns a copy of props with Sinter's names in place of their aliases.
// It is an error to give a property two values.
func Canonical(props map[string]string) (map[string]string, error) {
	renamed := make(map[string]string, len(props))
	for _, key := range slices.Sorted(maps.Keys(props)) {
		name := ownName(key)
		if other, both := props[name]; both && other != props[key] {
			return nil, fault.Errorf(fault.ErrInvalid,
				"%s is another name for %s, but one is %q and the other %q; give only one",
				key, name, props[key], other)
		}
		renamed[name] = props[key]
	}
	return renamed, nil
}

// overlay returns the properties of all layers under Sinter's names. A later
// layer wins, and within one, Sinter's name wins over its alias.
func overlay(layers ...map[string]string) (map[string]string, error) {
	props := map[string]string{}
	for _, layer := range layers {
		for key, value := range layer {
			name := ownName(key)
			if name == key {
				props[name] = value
				continue
			}
			if _, both := layer[name]; both {
				continue
			}
			// The alias is checked here, since a later error would name a property that nobody has set.
			if err := checks[name](layer, key); err != nil {
				return nil, err
			}
			props[name] = value
		}
	}
	return props, nil
}

// wantsChecksum reads how a rewrite is to be verified.
func wantsChecksum(settings map[string]string, key string) (bool, error) {
	mode, err := setting.Choice(settings, key, "count", "count", "checksum")
	return mode == "checksum", err
}

// checks has a function for each table property that Sinter defines. It checks the value under a key,
// which is the property's name or its alias.
var checks = map[string]func(props map[string]string, key string) error{
	plan.DeleteFileCount:  checkAtLeast(1),
	plan.FileCount:        checkAtLeast(1),
	plan.SmallFileBytes:   checkAtLeast(1),
	plan.TrashDays:        checkAtLeast(1),
	plan.SparkAbove:       checkAtLeast(0),
	plan.MaxRate:          checkAtLeast(0),
	storage.CommitRetries: checkAtLeast(0),
	plan.DeleteFileRatio: func(props map[string]string, key string) error {
		_, err := plan.ParseRatio(props, key)
		return err
	},
	plan.ConvertToParquet: func(props map[string]string, key string) error {
		_, err := setting.Bool(props, key, false)
		return err
	},
	plan.Verify: func(props map[string]string, key string) error {
		_, err := wantsChecksum(props, key)
		return err
	},
	plan.Window: func(props map[string]string, key string) error {
		_, err := plan.InWindow(props[key], time.Time{})
		return err
	},
}

func checkAtLeast(least int64) func(map[string]string, string) error {
	return func(props map[string]string, key string) error {
		_, err := setting.Int(props, key, least, least)
		return err
	}
}

// CheckProperties rejects a value that is out of range for a table property which maintenance reads,
// also under its alias. It rejects any unknown property that begins with "sinter." too.
func CheckProperties(props map[string]string) error {
	_, limitsErr := plan.ParseTableLimits(props)
	_, aliasErr := Canonical(props)
	errs := []error{limitsErr, aliasErr}
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if check, known := checks[ownName(key)]; known {
			errs = append(errs, check(props, key))
			continue
		}
		if strings.HasPrefix(strings.ToLower(key), "sinter.") {
			names := slices.Sorted(maps.Keys(checks))
			return fault.Errorf(fault.ErrInvalid, "there is no table property %q%s; Sinter's are %s",
				key, suggest.Nearest(key, names), strings.Join(names, ", "))
		}
	}
	return errors.Join(errs...)
}
