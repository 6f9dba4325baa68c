package manifest

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sinter/sinter/storage/internal/avro"
)

// Edit returns a copy of the manifest m, whose contents are data, for files that have moved. It calls move with
// each entry, deleted ones too. That may change Path, Size and ReferencedDataFile, and a position-delete file's
// bounds. Such a file loses its split offsets and column sizes, since it does not move without being rewritten.
//
// All else keeps its encoding, so the copy inherits and lacks just what the original does, whatever
// has become of the table's schema and format version since.
func Edit(data []byte, m Manifest, move func(*Entry) error) ([]byte, error) {
	r := NewReader(bytes.NewReader(data), int64(len(data)), m)
	defer r.Close()
	var out avro.Writer
	out.StartLike(data)
	for r.Next() {
		if err := move(&r.Entry); err != nil {
			return nil, err
		}
		d := r.in.Again()
		out.EditRecord(d, r.in.Schema, func(id int, s *avro.Schema) bool {
			if id == dataFileID {
				editFile(&out.Encoder, d, s, &r.Entry)
			}
			return id == dataFileID
		})
		out.EndRecord()
	}
	return out.Finish(), r.Err()
}

// editFile copies the part of an entry that describes its file, with the values that Edit takes from e.
func editFile(out *avro.Encoder, d *avro.Decoder, file *avro.Schema, e *Entry) {
	rewritten := e.Content == PositionDeletes
	out.EditRecord(d, file, func(id int, s *avro.Schema) bool {
		switch {
		case id == pathID:
			out.String(e.Path)
		case id == sizeID:
			out.Long(e.Size)
		case id == referencedID:
			out.String(*e.ReferencedDataFile)
		case rewritten && id == lowerID && s.MapsToBytes():
			encodeBounds(out, e.Stats.Metrics().Lower)
		case rewritten && id == upperID && s.MapsToBytes():
			encodeBounds(out, e.Stats.Metrics().Upper)
		case rewritten && slices.Contains([]int{lowerID, upperID, columnSizesID, splitOffsetsID}, id):
			out.Long(0) // This is an empty array, whatever the type of its items.
		default:
			return false
		}
		d.Skip(s)
		return true
	})
}

func encodeBounds(out *avro.Encoder, bounds map[int][]byte) {
	avro.Array(out, slices.Sorted(maps.Keys(bounds)), func(id int) {
		out.Long(int64(id))
		out.Bytes(bounds[id])
	})
}

// EditList is Edit for a manifest list. move may change a manifest's Path and Length.
func EditList(data []byte, move func(*Manifest) error) ([]byte, error) {
	r := avro.NewReader(bytes.NewReader(data), int64(len(data)))
	defer r.Close()
	identify(r, listIDs)
	var out avro.Writer
	out.StartLike(data)
	for r.Next() {
		var m Manifest
		r.Record(r.Schema, func(id int, s *avro.Schema) { m.decodeField(&r.Decoder, id, s) })
		if r.Err() != nil {
			break
		}
		if err := move(&m); err != nil {
			return nil, err
		}

		d := r.Again()
		out.EditRecord(d, r.Schema, func(id int, s *avro.Schema) bool {
			switch id {
			case manifestPathID:
				out.String(m.Path)
			case manifestLengthID:
				out.Long(m.Length)
			default:
				return false
			}
			d.Skip(s)
			return true
		})
		out.EndRecord()
	}
	return out.Finish(), r.Err()
}
