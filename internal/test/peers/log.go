package peers

import "sync"

// A logBuffer keeps the end of a process's output, to explain its failure.
type logBuffer struct {
	mu   sync.Mutex
	tail []byte
}

func (b *logBuffer) Write(p []byte) (int, error) {
	const keep = 16 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tail = append(b.tail, p...)
	b.tail = b.tail[max(0, len(b.tail)-keep):]
	return len(p), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.tail)
}
