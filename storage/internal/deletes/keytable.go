package deletes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
)

// errFull says that the keys outgrew the memory of their table.
var errFull = errors.New("the table of keys is full")

// A keyTable is a hash table from each deleted key to the newest sequence number that deletes it.
// One lookup for each row then serves any number of delete files.
//
// Unlike a Go map, it holds no pointer for each key, and knows how much memory it takes. It
// compares whole keys and never just their hashes, so a collision cannot delete a row.
type keyTable struct {
	seed  maphash.Seed
	size  int64 // in bytes
	limit int64 // of size
	count int   // of keys

	// chunks hold a record for each key.
	chunks [][]byte
	// slots is the table proper, with linear probing. Its length is a power of two. An empty
	// slot is 0. Any other holds, from the high bits down, the top of the key's hash, the
	// number of a chunk counted from 1, and the record's offset in that chunk.
	slots []uint64
	// filter has a bit set for the hash of each key. Unlike slots, it fits in a CPU's cache,
	// and it is enough to rule out most rows.
	filter []uint64
}

const (
	// These give the layout of a slot. The chunk and the offset together are a record's address.
	offsetBits = 20
	chunkBits  = 24
	tagShift   = offsetBits + chunkBits

	maxChunks = 1<<chunkBits - 1
	// slotBytes counts a slot and its one byte of the filter.
	slotBytes = 9
)

// A record is a number in 8 bytes, the length of a key in 4 bytes, and the key.
const recordHeader = 12

var le = binary.LittleEndian

func appendRecord(dst, key []byte, value int64) []byte {
	return append(le.AppendUint32(le.AppendUint64(dst, uint64(value)), uint32(len(key))), key...)
}

// cutRecord decodes the record at the start of src, and returns what follows it.
func cutRecord(src []byte) (key []byte, value int64, rest []byte) {
	end := recordHeader + int(le.Uint32(src[8:]))
	return src[recordHeader:end], int64(le.Uint64(src)), src[end:]
}

// newKeyTable returns an empty table that may grow to limit bytes. It always takes one key,
// however long, so that a join which splits its keys comes to an end.
func newKeyTable(limit int64) *keyTable {
	t := &keyTable{seed: maphash.MakeSeed(), limit: limit}
	t.rehash(8)
	return t
}

// newest returns the sequence number of a key's last delete, or 0 if the key is not deleted.
func (t *keyTable) newest(key []byte) int64 {
	hash := maphash.Bytes(t.seed, key)
	if word, bit := t.filterBit(hash); *word&bit == 0 {
		return 0
	}
	if slot := *t.find(key, hash); slot != 0 {
		return int64(le.Uint64(t.record(slot)))
	}
	return 0
}

// filterBit returns where the filter has its bit for a hash.
func (t *keyTable) filterBit(hash uint64) (word *uint64, bit uint64) {
	return &t.filter[(hash>>6)&uint64(len(t.filter)-1)], 1 << (hash & 63)
}

// record returns the rest of a chunk, from the record that a slot points to.
func (t *keyTable) record(slot uint64) []byte {
	chunk := (slot >> offsetBits) & (1<<chunkBits - 1)
	offset := slot & (1<<offsetBits - 1)
	return t.chunks[chunk-1][offset:]
}

// find returns the slot that has key, or else the empty slot where it belongs.
func (t *keyTable) find(key []byte, hash uint64) *uint64 {
	for i := hash; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if *slot>>tagShift == hash>>tagShift {
			if other, _, _ := cutRecord(t.record(*slot)); bytes.Equal(key, other) {
				return slot
			}
		}
	}
}

// add records that a key is deleted at a sequence number. After errFull, only the chunks may be used.
func (t *keyTable) add(key []byte, sequence int64) error {
	hash := maphash.Bytes(t.seed, key)
	slot := t.find(key, hash)
	if *slot != 0 {
		record := t.record(*slot)
		newest := max(sequence, int64(le.Uint64(record)))
		le.PutUint64(record, uint64(newest))
		return nil
	}
	address := t.store(key, sequence)
	t.place(slot, hash, address)
	t.count++

	// The slots double when more than half of them are taken.
	var growth int64
	if 2*t.count > len(t.slots) {
		growth = int64(2 * len(t.slots) * slotBytes)
	}
	if t.count > 1 && (t.size+growth > t.limit || len(t.chunks) == maxChunks) {
		return errFull
	}
	if growth > 0 {
		t.rehash(2 * len(t.slots))
	}
	return nil
}

// place points an empty slot at a record.
func (t *keyTable) place(slot *uint64, hash, address uint64) {
	word, bit := t.filterBit(hash)
	*slot = hash>>tagShift<<tagShift | address
	*word |= bit
}

// store appends a record to the last chunk or a new one, and returns its address.
func (t *keyTable) store(key []byte, sequence int64) uint64 {
	need := recordHeader + len(key)
	last := len(t.chunks) - 1
	if last < 0 || need > cap(t.chunks[last])-len(t.chunks[last]) {
		// Chunks grow with the table, up to what an offset can reach. A longer record gets its own.
		size := max(need, int(min(t.size/8, 1<<offsetBits)))
		t.chunks = append(t.chunks, make([]byte, 0, size))
		t.size += int64(size)
		last++
	}
	address := uint64(last+1)<<offsetBits | uint64(len(t.chunks[last]))
	t.chunks[last] = appendRecord(t.chunks[last], key, sequence)
	return address
}

// rehash rebuilds the slots and the filter from the records, with the given number of slots.
func (t *keyTable) rehash(slots int) {
	t.size += int64((slots - len(t.slots)) * slotBytes)
	t.slots = make([]uint64, slots)
	t.filter = make([]uint64, slots/8)
	for i, chunk := range t.chunks {
		for rest := chunk; len(rest) > 0; {
			address := uint64(i+1)<<offsetBits | uint64(len(chunk)-len(rest))
			var key []byte
			key, _, rest = cutRecord(rest)
			hash := maphash.Bytes(t.seed, key)
			t.place(t.find(key, hash), hash, address)
		}
	}
}
