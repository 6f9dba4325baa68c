package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
)

// The variables that tune the service itself.
const (
	serviceVariable  = "compaction_service"
	intervalVariable = "compaction_check_interval"
	parallelVariable = "compaction_parallel_jobs"

	serviceAlias = "holodesk.compaction.trigger.enabled"

	maxParallel = 256
)

// IsVariable reports whether a name, in any letter case, is one that SetGlobal
// takes, and returns Sinter's own name for it.
func IsVariable(name string) (canonical string, ok bool) {
	name = strings.ToLower(name)
	switch name {
	case serviceVariable, serviceAlias:
		return serviceVariable, true
	case intervalVariable, parallelVariable:
		return name, true
	}
	s, ok := policy.Setting(name)
	return s.Name, ok
}

// tuning is the part of the Config that SET GLOBAL can change while the service runs.
type tuning struct {
	checkInterval time.Duration
	parallel      int
	useCompactors bool
}

// tuning returns the configuration with what SET GLOBAL has changed.
func (s *Service) tuning(ctx context.Context) (tuning, error) {
	stored, err := s.store().Globals(ctx)
	if err != nil {
		return tuning{}, err
	}
	return s.parseTuning(stored)
}

// parseTuning lays the values of global variables over the configuration.
// It reports every value that is invalid.
func (s *Service) parseTuning(values map[string]string) (tuning, error) {
	parallel, parallelErr := setting.Int(values, parallelVariable, int64(s.cfg.Parallel), 1)
	text, set := values[parallelVariable]
	if set && (parallelErr != nil || parallel > maxParallel) {
		parallelErr = fault.Errorf(fault.ErrInvalid,
			"%s is %q; it must be a whole number from 1 to %d", parallelVariable, text, maxParallel)
	}

	mode, modeErr := setting.Choice(values, serviceVariable, "ON", "ON", "OFF", "TRUE", "FALSE", "1", "0")

	interval := s.cfg.CheckInterval
	var intervalErr error
	if text, set := values[intervalVariable]; set {
		interval, intervalErr = parseInterval(text)
	}

	t := tuning{
		checkInterval: interval,
		parallel:      int(parallel),
		useCompactors: mode == "ON" || mode == "TRUE" || mode == "1",
	}
	return t, errors.Join(parallelErr, modeErr, intervalErr)
}

// parseInterval reads a duration, or a number of seconds.
func parseInterval(text string) (time.Duration, error) {
	const shortest = 100 * time.Millisecond
	duration := strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(duration, 64); err == nil {
		duration += "s"
	}
	d, err := time.ParseDuration(duration)
	if err != nil || d < shortest {
		return 0, fault.Errorf(fault.ErrInvalid,
			"%s is %q; it must be a number of seconds, or a duration such as '30s' or '5m', and at least %s",
			intervalVariable, text, shortest)
	}
	return d, nil
}

// Globals returns the value of every variable, by Sinter's own name for it.
func (s *Service) Globals(ctx context.Context) (map[string]string, error) {
	stored, err := s.store().Globals(ctx)
	if err != nil {
		return nil, err
	}
	t, err := s.parseTuning(stored)
	if err != nil {
		return nil, err
	}

	values := map[string]string{
		serviceVariable:  onOff(t.useCompactors),
		intervalVariable: t.checkInterval.String(),
		parallelVariable: strconv.Itoa(t.parallel),
	}
	scope := policy.Scope{Global: stored}
	for _, v := range scope.Values(nil) {
		values[v.Name] = v.Text
	}
	return values, nil
}

// SetGlobal sets a variable for every process that shares the state. The value outlasts
// those processes and wins over their Config, until it is set to nil.
func (s *Service) SetGlobal(ctx context.Context, name string, value *string) (warnings []string, err error) {
	canonical, ok := IsVariable(name)
	if !ok {
		known, err := s.Globals(ctx)
		if err != nil {
			return nil, err
		}
		names := slices.Sorted(maps.Keys(known))
		return nil, fault.Errorf(fault.ErrInvalid,
			"there is no variable %q; Sinter's are %s", name, strings.Join(names, ", "))
	}
	if value == nil {
		return nil, s.store().SetGlobal(ctx, canonical, nil)
	}

	props := map[string]string{strings.ToLower(name): *value}
	if _, inherited := policy.Setting(canonical); inherited {
		err = procedures.CheckProperties(props)
	} else {
		_, err = s.parseTuning(map[string]string{canonical: *value})
	}
	if err != nil {
		return nil, err
	}

	warnings, err = s.settingWarnings(ctx, policy.Target{}, props)
	if err != nil {
		return nil, err
	}
	return warnings, s.store().SetGlobal(ctx, canonical, new(strings.TrimSpace(*value)))
}
