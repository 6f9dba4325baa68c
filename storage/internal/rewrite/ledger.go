package rewrite

import (
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// ledgerBytes is the size from which a ledger takes no more users. Its space is
// freed only with the last, and a busy process might always have one.
const ledgerBytes = 256 << 20

// A ledger is a spill that permutations share. Thousands of sorted groups may
// await one commit, and a file for each would use up the process's descriptors.
type ledger struct {
	spill sorting.Spill
	// users and size are guarded by ledgers.
	users, size int
}

var ledgers struct {
	sync.Mutex
	open *ledger
}

// joinLedger returns a ledger, which the caller must leave.
func joinLedger() *ledger {
	ledgers.Lock()
	defer ledgers.Unlock()
	if ledgers.open == nil {
		ledgers.open = new(ledger)
	}
	ledgers.open.users++
	return ledgers.open
}

func (l *ledger) write(data []byte) (sorting.Extent, error) {
	extent, err := l.spill.Write(data)
	ledgers.Lock()
	defer ledgers.Unlock()
	l.size += len(data)
	if err != nil || l.size >= ledgerBytes {
		l.retire()
	}
	return extent, err
}

func (l *ledger) leave() {
	ledgers.Lock()
	defer ledgers.Unlock()
	l.users--
	if l.users == 0 {
		l.retire()
		l.spill.Close()
	}
}

func (l *ledger) retire() {
	if ledgers.open == l {
		ledgers.open = nil
	}
}
