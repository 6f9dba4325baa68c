package avro

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFixedIsReadWithOrWithoutLength(t *testing.T) {
	const schema = `{"type":"record","name":"r","fields":[
		{"name":"f","field-id":1,"type":{"type":"fixed","name":"two","size":2}},
		{"name":"n","field-id":2,"type":"long"}]}`
	for name, c := range map[string]struct {
		header map[string]string
		encode func(*Encoder, []byte)
		value  []byte
		number int64
	}{
		"recent Java":  {map[string]string{"iceberg.schema": "{}"}, (*Encoder).Bytes, []byte{1, 0x82}, 1},
		"earlier Java": {map[string]string{"iceberg.schema": "{}"}, (*Encoder).Fixed, []byte{1, 0x82}, 1},
		// These bytes would also pass for a value with a length.
		"another writer": {map[string]string{}, (*Encoder).Fixed, []byte{4, 1}, 100},
	} {
		var w Writer
		w.Start(schema, c.header)
		c.encode(&w.Encoder, c.value)
		w.Long(c.number)
		w.EndRecord()
		file := w.Finish()

		r := NewReader(bytes.NewReader(file), int64(len(file)))
		r.ReadFixedAsJava()
		require.True(t, r.Next(), name)
		var got []any
		r.Record(r.Schema, func(_ int, s *Schema) { got = append(got, r.Primitive(s)) })
		require.Equal(t, []any{c.value, c.number}, got, name)
		require.False(t, r.Next(), name)
		require.NoError(t, r.Err(), name)
	}
}
