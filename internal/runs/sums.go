package runs

// Sums add up the weights of the positions of a set.
type Sums struct {
	weights []float64
	before  []float64 // the sum of the weights before each position
}

// NewSums returns the sums for a list with the given finite weights.
func NewSums(weights []float64) Sums {
	before := make([]float64, len(weights)+1)
	for i, w := range weights {
		before[i+1] = before[i] + w
	}
	return Sums{weights: weights, before: before}
}

// Over returns the sum of the weights of a set's positions.
func (s Sums) Over(set Set) float64 {
	// A short run is added up directly, because the difference of two large sums is not exact.
	const short = 16
	var sum float64
	for _, r := range set {
		if r.End-r.Start > short {
			sum += s.before[r.End] - s.before[r.Start]
			continue
		}
		for _, w := range s.weights[r.Start:r.End] {
			sum += w
		}
	}
	return sum
}
