//go:build interop

package places

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// An sqlRelay passes TCP on to a database, and breaks connections on demand.
type sqlRelay struct {
	addr string

	mu    sync.Mutex
	conns []net.Conn
	word  string
	fate  func() (deliver, answer bool)
}

// startRelay hangs up on everyone if the target is "".
func startRelay(t *testing.T, target string) *sqlRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &sqlRelay{addr: listener.Addr().String()}
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		r.hangUp()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, target)
		}
	}()
	return r
}

// on decides the fate of the next request that has a word in it.
func (r *sqlRelay) on(word string, fate func() (deliver, answer bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.word = word
	r.fate = fate
}

func (r *sqlRelay) loseReply(word string) { r.on(word, func() (bool, bool) { return true, false }) }

func (r *sqlRelay) hangUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

func (r *sqlRelay) decide(request []byte) (deliver, answer bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.word == "" || !bytes.Contains(request, []byte(r.word)) {
		return true, true
	}
	r.word = ""
	return r.fate()
}

func (r *sqlRelay) serve(client net.Conn, target string) {
	defer client.Close()
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	r.mu.Lock()
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	var mute atomic.Bool
	go pump(server, client, func(request []byte) bool {
		deliver, answer := r.decide(request)
		mute.Store(!answer)
		return deliver
	})
	pump(client, server, func([]byte) bool { return !mute.Load() })
}

// pump copies while pass agrees, and then closes its destination.
func pump(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
