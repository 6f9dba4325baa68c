package policy

// Params are the arguments of a rule. Each activity uses its own.
type Params struct {
	TargetSizeMB      int `json:"target_size_mb,omitempty"` // 0 leaves it to the table
	OlderThanDays     int `json:"older_than_days,omitempty"`
	RetainLast        int `json:"retain_last,omitempty"`
	KeepMetadataFiles int `json:"keep_metadata_files,omitempty"`
	TrashDays         int `json:"trash_days,omitempty"`
	// Earlier marks the arguments that a rule which is switched off had while it was on.
	Earlier bool `json:"earlier,omitempty"`
	// Removed marks a rule that decides nothing, and is stored only for its earlier arguments.
	Removed bool `json:"removed,omitempty"`
}

// defaultParams are the arguments of an activity that nobody has given any.
var defaultParams = map[Activity]Params{
	Compaction: {TargetSizeMB: DefaultTargetSizeMB},
	Expiration: {OlderThanDays: 30, RetainLast: 5},
	Orphans:    {OlderThanDays: 3, TrashDays: 7},
}

// DefaultTargetSizeMB is the size that compaction aims at unless it is given another.
const DefaultTargetSizeMB = 128

// atLeast returns arguments that keep every snapshot and file that either p or other keeps.
func (p Params) atLeast(other Params) Params {
	p.OlderThanDays = max(p.OlderThanDays, other.OlderThanDays)
	p.RetainLast = max(p.RetainLast, other.RetainLast)
	p.TrashDays = max(p.TrashDays, other.TrashDays)
	if p.KeepMetadataFiles == 0 || other.KeepMetadataFiles == 0 {
		p.KeepMetadataFiles = 0 // That keeps them all.
	} else {
		p.KeepMetadataFiles = max(p.KeepMetadataFiles, other.KeepMetadataFiles)
	}
	return p
}
