package deletes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
)

// errFull says that keys outgrew the memory of their table.
var errFull = errors.New("the table of keys is full")

// A keyTable has, for each deleted key, the newest sequence number that deletes
// it. One probe per row then serves any number of delete files. It holds no
// pointer for each key, and compares whole keys, never just their hashes.
type keyTable struct {
	seed        maphash.Seed
	size, limit int64
	count       int
	// A slot is 0, or the top bits of a hash, a chunk's number from 1, and an offset.
	slots []uint64
	// seen has a bit for each hash. Unlike slots it fits a core's cache, and it
	// turns away most rows.
	seen   []uint64
	chunks [][]byte // of records
}

const (
	offsetBits, chunkBits = 20, 24
	tagShift              = offsetBits + chunkBits
	// slotBytes is a slot and its byte of seen.
	slotBytes = 9
)

// A record is a number of 8 bytes, the length of a key in 4, and the key.
const recordHeader = 12

var le = binary.LittleEndian

func appendRecord(dst, key []byte, value int64) []byte {
	return append(le.AppendUint32(le.AppendUint64(dst, uint64(value)), uint32(len(key))), key...)
}

func cutRecord(src []byte) (key []byte, value int64, rest []byte) {
	end := recordHeader + int(le.Uint32(src[8:]))
	return src[recordHeader:end], int64(le.Uint64(src)), src[end:]
}

// newKeyTable returns a table of at most limit bytes, or of one key however long.
func newKeyTable(limit int64) *keyTable {
	t := &keyTable{seed: maphash.MakeSeed(), limit: limit}
	t.rehash(8)
	return t
}

// newest returns the sequence number of a key's last delete, or 0.
func (t *keyTable) newest(key []byte) int64 {
	hash := maphash.Bytes(t.seed, key)
	if word, bit := t.mark(hash); *word&bit == 0 {
		return 0
	}
	if slot := *t.find(key, hash); slot != 0 {
		return int64(le.Uint64(t.record(slot)))
	}
	return 0
}

func (t *keyTable) mark(hash uint64) (word *uint64, bit uint64) {
	return &t.seen[hash>>6&uint64(len(t.seen)-1)], 1 << (hash & 63)
}

func (t *keyTable) record(slot uint64) []byte {
	return t.chunks[slot>>offsetBits&(1<<chunkBits-1)-1][slot&(1<<offsetBits-1):]
}

// find returns the slot that has key, or the empty one that would.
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

// add notes a delete. After errFull the table is of no use.
func (t *keyTable) add(key []byte, sequence int64) error {
	hash := maphash.Bytes(t.seed, key)
	slot := t.find(key, hash)
	if *slot != 0 {
		record := t.record(*slot)
		le.PutUint64(record, uint64(max(sequence, int64(le.Uint64(record)))))
		return nil
	}
	t.place(slot, hash, t.store(key, sequence))
	var growth int64
	t.count++
	if 2*t.count > len(t.slots) {
		growth = int64(2 * len(t.slots) * slotBytes)
	}
	if t.count > 1 && (t.size+growth > t.limit || len(t.chunks) == 1<<chunkBits-1) {
		return errFull
	}
	if growth > 0 {
		t.rehash(2 * len(t.slots))
	}
	return nil
}

func (t *keyTable) place(slot *uint64, hash, address uint64) {
	word, bit := t.mark(hash)
	*slot = hash>>tagShift<<tagShift | address
	*word = *word | bit
}

func (t *keyTable) store(key []byte, sequence int64) (address uint64) {
	need := recordHeader + len(key)
	last := len(t.chunks) - 1
	if last < 0 || need > cap(t.chunks[last])-len(t.chunks[last]) {
		size := max(need, int(min(t.size/8, 1<<offsetBits)))
		t.chunks = append(t.chunks, make([]byte, 0, size))
		t.size = t.size + int64(size)
		last++
	}
	address = uint64(last+1)<<offsetBits | uint64(len(t.chunks[last]))
	t.chunks[last] = appendRecord(t.chunks[last], key, sequence)
	return address
}

func (t *keyTable) rehash(slots int) {
	t.size += int64((slots - len(t.slots)) * slotBytes)
	t.slots = make([]uint64, slots)
	t.seen = make([]uint64, slots/8)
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
