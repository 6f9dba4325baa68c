package service

import (
	"cmp"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
)

// A paramsReader checks the arguments of an enable procedure, and lays them over
// the values that apply without them. It may warn of the outcome.
type paramsReader func(args procedures.Args, defaults policy.Params) (p policy.Params, warnings []string, err error)

func compactionParams(args procedures.Args, p policy.Params) (policy.Params, []string, error) {
	const minSize, maxSize = 64, 512
	size, sizeGiven := args["target_size_mb"].(int32)
	useTable, useTableGiven := args["use_table_target"].(bool)
	switch {
	case sizeGiven && useTable:
		return p, nil, fault.Errorf(fault.ErrInvalid,
			"target_size_mb and use_table_target each set the target; give only one")
	case sizeGiven && (size < minSize || size > maxSize):
		return p, nil, fault.Errorf(fault.ErrInvalid,
			"target_size_mb is %d; it must be from %d to %d. For another size, "+
				"set the table property write.target-file-size-bytes and pass use_table_target => true",
			size, minSize, maxSize)
	case sizeGiven:
		p.TargetSizeMB = int(size)
	case useTable:
		p.TargetSizeMB = 0
	case useTableGiven:
		p.TargetSizeMB = cmp.Or(p.TargetSizeMB, policy.DefaultTargetSizeMB)
	}
	return p, nil, nil
}

func expirationParams(args procedures.Args, p policy.Params) (policy.Params, []string, error) {
	err := errors.Join(
		checkDays(args, "older_than_days", 0),
		checkCount(args, "retain_last", 1),
		checkCount(args, "keep_metadata_files", 0),
	)
	if err != nil {
		return p, nil, err
	}

	p.OlderThanDays = intArg(args, "older_than_days", p.OlderThanDays)
	p.RetainLast = intArg(args, "retain_last", p.RetainLast)
	p.KeepMetadataFiles = intArg(args, "keep_metadata_files", p.KeepMetadataFiles)
	if p.OlderThanDays == 0 {
		const warning = "With older_than_days => 0 a snapshot can expire moments after it is replaced, " +
			"which fails the queries and streaming readers of other engines that still use it"
		return p, []string{warning}, nil
	}
	return p, nil, nil
}

func orphanParams(args procedures.Args, p policy.Params) (policy.Params, []string, error) {
	err := errors.Join(checkDays(args, "older_than_days", 1), checkDays(args, "trash_days", 0))
	if err != nil {
		return p, nil, err
	}
	p.OlderThanDays = intArg(args, "older_than_days", p.OlderThanDays)
	p.TrashDays = intArg(args, "trash_days", p.TrashDays)
	return p, nil, nil
}

// intArg returns an argument, or fallback if it was left out.
func intArg(args procedures.Args, name string, fallback int) int {
	if n, given := args[name].(int32); given {
		return int(n)
	}
	return fallback
}

func checkDays(args procedures.Args, name string, least int) error {
	if n := intArg(args, name, least); n < least || n > policy.MaxDays {
		return fault.Errorf(fault.ErrInvalid, "%s is %d; it must be from %d to %d", name, n, least, policy.MaxDays)
	}
	return nil
}

func checkCount(args procedures.Args, name string, least int) error {
	if n := intArg(args, name, least); n < least {
		return fault.Errorf(fault.ErrInvalid, "%s is %d; it must be %d or more", name, n, least)
	}
	return nil
}
