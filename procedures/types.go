package procedures

import (
	"encoding/json"
	"reflect"
	"time"
)

// A Type is the type of a parameter or of a result column.
type Type int

// The types, each with the Go type of its values. NULL is nil.
const (
	String          Type = iota // string
	Bool                        // bool
	Int                         // int32
	Long                        // int64
	Timestamp                   // time.Time
	StringMap                   // map[string]string
	StringArray                 // []string
	LongArray                   // []int64
	partitionClause             // []PartitionValue, which only COMPACT takes
)

var types = [...]struct {
	name   string
	goType reflect.Type
}{
	String:          {"string", reflect.TypeFor[string]()},
	Bool:            {"boolean", reflect.TypeFor[bool]()},
	Int:             {"int", reflect.TypeFor[int32]()},
	Long:            {"bigint", reflect.TypeFor[int64]()},
	Timestamp:       {"timestamp", reflect.TypeFor[time.Time]()},
	StringMap:       {"map<string,string>", reflect.TypeFor[map[string]string]()},
	StringArray:     {"array<string>", reflect.TypeFor[[]string]()},
	LongArray:       {"array<bigint>", reflect.TypeFor[[]int64]()},
	partitionClause: {"partition", reflect.TypeFor[[]PartitionValue]()},
}

// String returns the type's name in Spark's SQL.
func (t Type) String() string { return types[t].name }

// DecodeJSON reads a value of the type, as encoding/json wrote it.
func (t Type) DecodeJSON(data []byte) (any, error) {
	v := reflect.New(types[t].goType)
	if err := json.Unmarshal(data, v.Interface()); err != nil {
		return nil, err
	}
	return v.Elem().Interface(), nil
}
