"""Lu and Ng's search for SpanBERT on KBP: 4,320 trials."""

from jobs.sweep import main

GRID: dict[str, list[float]] = {
    "max_span_width": [10, 20, 30],
    "max_top_antecedents": [35, 40, 45, 50],
    "top_span_ratio": [0.3, 0.35, 0.4, 0.45, 0.5],
    "max_training_segments": [3, 4, 5],
    "max_segment_length": [128, 256, 384, 512],
    "encoder_lr": [1e-5, 2e-5],
    "task_lr": [1e-4, 2e-4, 3e-4],
}

if __name__ == "__main__":
    main({"base": "spanbert-base-kbp", "large": "spanbert-large-kbp"}, GRID)
