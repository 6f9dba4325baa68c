package runs

import "iter"

// A Pool hands out each position once. Its zero value has all positions.
type Pool struct {
	// next leads from a position that is taken towards the first later one that is not.
	next map[int]int
}

// Take yields, in order, the positions of a set that no earlier call has yielded.
func (p *Pool) Take(s Set) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for i := p.firstFrom(r.Start); i < r.End; i = p.firstFrom(i + 1) {
				if p.next == nil {
					p.next = map[int]int{}
				}
				p.next[i] = i + 1
				if !yield(i) {
					return
				}
			}
		}
	}
}

// firstFrom returns the first position from start on that is not taken.
func (p *Pool) firstFrom(start int) int {
	first := start
	for p.next[first] != 0 {
		first = p.next[first]
	}
	// The next search passes all these positions in one step.
	for i := start; i != first; {
		following := p.next[i]
		p.next[i] = first
		i = following
	}
	return first
}
