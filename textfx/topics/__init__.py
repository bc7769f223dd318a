"""Topic models: LDA, the interactive topic model, sLDA, RTM and gRTM, around one token update."""
