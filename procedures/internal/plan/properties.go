package plan

// The table properties that Sinter defines.
const (
	// These say when a tier is due.
	DeleteFileCount = "sinter.compaction.minor.delta-count"
	DeleteFileRatio = "sinter.compaction.major.delta-ratio"
	FileCount       = "sinter.compaction.full.file-count"
	// SmallFileBytes says which data files a full compaction merges.
	SmallFileBytes = "sinter.compaction.full.small-file-bytes"
	// ConvertToParquet says what becomes of Avro files. See Conversion.
	ConvertToParquet = "sinter.compaction.convert-to-parquet"

	Verify     = "sinter.compaction.verify"
	SparkAbove = "sinter.compaction.spark-above-bytes"
	MaxRate    = "sinter.compaction.max-bytes-per-second"
	TrashDays  = "sinter.cleanup.trash-days"
	Window     = "sinter.maintenance.window"
)

// Their defaults.
const (
	DefaultCount = 3
	DefaultRatio = 0.2
	// DefaultSmallBytes holds where nobody has set a target.
	DefaultSmallBytes = 128 << 20
	DefaultSparkAbove = 100 << 30
)
